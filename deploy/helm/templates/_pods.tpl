{{/* What the scheduler's pods and the webhook's have in common. */}}

{{/* Takes the context, the component, and the values that hold podLabels and podAnnotations. */}}
{{- define "moorage.podMetadata" -}}
{{- $values := last . -}}
{{- /* `app: yunikorn` tells either project's webhook to leave the pod to the default scheduler. */ -}}
labels:
  {{- merge (include "moorage.selector" (initial .) | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes the context, the component, and the values that say where its pods may run. */}}
{{- define "moorage.placement" -}}
{{- $root := first . -}}
{{- $values := last . -}}
{{- $selector := include "moorage.selector" (initial .) -}}
schedulerName: default-scheduler
{{- range $field := list "priorityClassName" "nodeSelector" "affinity" "tolerations" }}
{{- with get $values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- /* A shadow on the host's network could want the port that YuniKorn has. */}}
{{- if and $values.hostNetwork (not $root.Values.shadow.enabled) }}
hostNetwork: true
dnsPolicy: ClusterFirstWithHostNet
{{- end }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- $selector | nindent 8 }}
  {{- end }}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "moorage.image" -}}
{{- $image := .Values.moorageImage -}}
{{- $remedy := "set moorageImage.repository to where you pushed the image; docs/install.md says how to build it" -}}
image: {{ printf "%s:%v" (required $remedy $image.repository) ($image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* Arguments. `yunikorn` names the Lease, and as the first it is what the webhook writes into pods. */}}
{{- define "moorage.schedulerNames" -}}
{{- range prepend (.Values.extraSchedulerNames | default list) "yunikorn" | uniq }}
- --scheduler-name={{ . }}
{{- end }}
{{- end }}

{{/* Takes hostNetwork. There a new pod may need the very port that an old one holds. */}}
{{- define "moorage.rollingUpdate" -}}
{{ if . }}{maxSurge: 0, maxUnavailable: 1}{{ else }}{maxSurge: 1, maxUnavailable: 0}{{ end }}
{{- end }}

{{/* Takes the context and the component. */}}
{{- define "moorage.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- /* Not the Deployment's name, which a budget made by hand for YuniKorn is likely to have. */}}
  {{- include "moorage.metadata" (list (first .) (last . | replace "yunikorn" "moorage")) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "moorage.selector" . | nindent 6 }}
{{- end }}

{{/*
Takes the context and a pod's security context. The kubelet hands the runtime a user without the image's group, which
gives group 0 to a user that the image does not list, and containerd refuses a group without a user. So both are named,
except on OpenShift, which assigns its own.
*/}}
{{- define "moorage.podSecurity" -}}
{{- $context := last . | default dict | deepCopy }}
{{- if not ((first .).Capabilities.APIVersions.Has "security.openshift.io/v1") }}
{{- range list "runAsUser" "runAsGroup" }}
{{- if not (hasKey $context .) }}{{ $_ := set $context . 65532 }}{{ end }}
{{- end }}
{{- end }}
{{- toYaml $context }}
{{- end }}
