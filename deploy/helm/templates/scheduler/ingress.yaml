{{- $ingress := .Values.ingress }}
{{- if and $ingress.enabled .Values.enableWebService (not .Values.shadow.enabled) }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "moorage.metadata" (list . "yunikorn-ingress") | nindent 2 }}
  {{- /* Most controllers go by the Service's appProtocol, but ingress-nginx does not. */}}
  {{- $backend := ternary (dict) (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS") (empty .Values.http.tlsSecret) }}
  {{- with mergeOverwrite $backend ($ingress.annotations | default dict) }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- range $field := list "ingressClassName" "tls" }}
  {{- with get $ingress $field }}
  {{- dict $field . | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  rules:
    {{- range $ingress.hosts }}
    - host: {{ quote .host }}
      http:
        paths:
          {{- range .paths | default (list "/") }}
          - path: {{ quote . }}
            pathType: {{ $ingress.pathType }}
            backend: {service: {name: yunikorn-service, port: {number: {{ $.Values.service.portWeb }}}}}
          {{- end }}
    {{- end }}
{{- end }}
