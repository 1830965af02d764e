{{- if and .Values.embedAdmissionController (not .Values.shadow.enabled) }}
{{- /* The webhook keeps its certificate authorities here. Upgrades leave data that the chart does not name. */}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "moorage.metadata" (list . "admission-controller-secrets") | nindent 2 }}
type: Opaque
{{- end }}
