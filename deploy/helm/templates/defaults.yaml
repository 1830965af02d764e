{{- if not .Values.shadow.enabled }}
{{- $deprecated := dict
  "queues.yaml" .Values.configuration
  "service.placeholderImage" .Values.placeHolderImage
  "service.operatorPlugins" .Values.operatorPlugins
}}
{{- range list "processNamespaces" "bypassNamespaces" "labelNamespaces" "noLabelNamespaces" }}
{{- $_ := set $deprecated (print "admissionController.filtering." .) (get $.Values.admissionController .) }}
{{- end }}
{{- $data := deepCopy (.Values.yunikornDefaults | default dict) }}
{{- range $key, $value := $deprecated }}
{{- if and $value (not (hasKey $data $key)) }}
{{- $_ := set $data $key $value }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (list . "yunikorn-defaults") | nindent 2 }}
data:
  {{- range $key, $value := $data }}
  {{- if kindIs "invalid" $value }}
  {{- $value = "" }}
  {{- else if not (kindIs "string" $value) }}
  {{- /* Helm holds numbers as floats, and would print a million as 1e+06. */}}
  {{- $value = toJson $value }}
  {{- end }}
  {{ toJson $key }}: {{ toJson $value }}
  {{- end }}
{{- end }}
