{{/*
How many replicas the webhook has: two, unless a number is given. On the host's network each needs a node of its own.
Where only one node will do, a second replica would stay pending, and hold up `--wait` and every rolling update.
*/}}
{{- define "moorage.admissionReplicas" -}}
{{- $values := .Values.admissionController }}
{{- if not (kindIs "invalid" $values.replicaCount) }}
{{- int $values.replicaCount }}
{{- else if $values.hostNetwork }}
{{- $hosts := 0 }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- if and (lt $hosts 2) (include "moorage.admits" (list . $values)) }}{{ $hosts = add1 $hosts }}{{ end }}
{{- end }}
{{- ternary 1 2 (eq $hosts 1) }}
{{- else }}2{{ end }}
{{- end }}

{{/* Takes a node, and the values that say where pods may run. The answer is "true" or empty. */}}
{{- define "moorage.admits" -}}
{{- $node := first . }}
{{- $values := last . }}
{{- $labels := $node.metadata.labels | default dict }}
{{- $admits := not (dig "spec" "unschedulable" false $node) }}
{{- range $key, $wanted := $values.nodeSelector }}
{{- $admits = and $admits (hasKey $labels $key) (eq (get $labels $key) (toString $wanted)) }}
{{- end }}
{{- range $taint := dig "spec" "taints" list $node }}
{{- $tolerated := eq $taint.effect "PreferNoSchedule" }}
{{- range $values.tolerations }}
{{- $covers := and (has (.key | default "") (list "" $taint.key)) (has (.effect | default "") (list "" $taint.effect)) }}
{{- $agrees := or (eq (.operator | default "") "Exists") (eq (.value | default "") ($taint.value | default "")) }}
{{- $tolerated = or $tolerated (and $covers $agrees) }}
{{- end }}
{{- $admits = and $admits $tolerated }}
{{- end }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- with $values.affinity | default dict | dig "nodeAffinity" $required "nodeSelectorTerms" list }}
{{- $any := false }}
{{- range . }}
{{- $fields := dict "metadata.name" $node.metadata.name }}
{{- $byLabel := include "moorage.matches" (list $labels .matchExpressions) }}
{{- $any = or $any (and $byLabel (include "moorage.matches" (list $fields .matchFields))) }}
{{- end }}
{{- $admits = and $admits $any }}
{{- end }}
{{- if $admits }}true{{ end }}
{{- end }}

{{/* Takes labels and a node selector's requirements. The answer is "true" or empty. */}}
{{- define "moorage.matches" -}}
{{- $labels := first . }}
{{- $all := true }}
{{- range last . }}
{{- $exists := hasKey $labels .key }}
{{- $in := and $exists (has (get $labels .key) (.values | default list)) }}
{{- $excess := sub (get $labels .key | int) (.values | default list | first | int) }}
{{- $answers := dict "In" $in "NotIn" (not $in) "Exists" $exists "DoesNotExist" (not $exists) }}
{{- $answers = merge $answers (dict "Gt" (and $exists (gt $excess 0)) "Lt" (and $exists (lt $excess 0))) }}
{{- $all = and $all (get $answers .operator) }}
{{- end }}
{{- if $all }}true{{ end }}
{{- end }}
