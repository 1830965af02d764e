{{- $component := include "moorage.scheduler" . }}
{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ replace "yunikorn" "moorage" $component }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- /* The given ones win, since a Prometheus commonly selects by `release`. */}}
    {{- mergeOverwrite (include "moorage.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "moorage.selector" (list . $component) | nindent 6 }}
  endpoints:
    - port: yunikorn-core
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      {{- $more := deepCopy (.Values.serviceMonitor.endpoint | default dict) }}
      {{- if .Values.http.tlsSecret }}
      scheme: https
      {{- if not $more.tlsConfig }}
      {{- /* Prometheus connects to each pod's address, which no certificate names. */}}
      {{- $ca := dict "secret" (dict "name" .Values.http.tlsSecret "key" "tls.crt") }}
      {{- $host := printf "%s.%s.svc" (include "moorage.service" .) .Release.Namespace }}
      {{- $_ := set $more "tlsConfig" (dict "ca" $ca "serverName" $host) }}
      {{- end }}
      {{- end }}
      {{- with $more }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- if .Values.shadow.enabled }}
      {{- /* They would double the sums on YuniKorn's dashboards. */}}
      metricRelabelings:
        - {action: drop, sourceLabels: [__name__], regex: yunikorn_.*}
      {{- end }}
{{- end }}
{{- if and .Values.prometheusRule.spec (not .Values.shadow.enabled) }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: moorage
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- mergeOverwrite (include "moorage.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- .Values.prometheusRule.spec | nindent 2 }}
{{- end }}
