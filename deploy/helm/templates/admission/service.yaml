{{- if and .Values.embedAdmissionController (not .Values.shadow.enabled) }}
apiVersion: v1
kind: Service
metadata:
  {{- $metadata := include "moorage.metadata" (list . "yunikorn-admission-controller-service") | fromYaml }}
  {{- /* As in YuniKorn, so that a ServiceMonitor that selects `app: yunikorn` does not find this too. */}}
  {{- $_ := set $metadata.labels "app" $metadata.name }}
  {{- toYaml $metadata | nindent 2 }}
spec:
  type: {{ .Values.admissionController.service.type }}
  selector:
    {{- include "moorage.selector" (list . "yunikorn-admission-controller") | nindent 4 }}
  ports:
    - {port: 443, targetPort: webhook-api}
{{- end }}
