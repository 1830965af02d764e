{{- $service := .Values.service }}
{{- $component := include "moorage.scheduler" . }}
{{- $tls := ternary ", appProtocol: https" "" (not (empty .Values.http.tlsSecret)) }}
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" (list . (include "moorage.service" .)) | nindent 2 }}
    component: {{ $component }}
spec:
  type: {{ ternary "ClusterIP" $service.type .Values.shadow.enabled }}
  selector:
    {{- include "moorage.selector" (list . $component) | nindent 4 }}
  ports:
    - {name: yunikorn-core, port: {{ $service.port }}, targetPort: http1, protocol: TCP{{ $tls }}}
    {{- if and .Values.enableWebService (ne (int $service.port) (int $service.portWeb)) }}
    - {name: yunikorn-service, port: {{ $service.portWeb }}, targetPort: http1, protocol: TCP{{ $tls }}}
    {{- end }}
