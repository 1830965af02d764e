{{/* Names and labels. A template that takes a list wants the chart's context first. */}}

{{- define "moorage.scheduler" -}}
{{ ternary "moorage-shadow" "yunikorn-scheduler" .Values.shadow.enabled }}
{{- end }}

{{- define "moorage.service" -}}
{{ ternary "moorage-shadow" "yunikorn-service" .Values.shadow.enabled }}
{{- end }}

{{- define "moorage.account" -}}
{{ ternary "moorage-shadow" .Values.serviceAccount .Values.shadow.enabled }}
{{- end }}

{{/* A Deployment's selector cannot change, so this has to be YuniKorn's. */}}
{{- define "moorage.selector" -}}
{{- $root := first . -}}
app: yunikorn
component: {{ last . }}
release: {{ quote $root.Release.Name }}
{{- end }}

{{- define "moorage.labels" -}}
app: yunikorn
app.kubernetes.io/name: moorage
chart: {{ .Chart.Name }}-{{ .Chart.Version }}
release: {{ quote .Release.Name }}
heritage: {{ .Release.Service }}
{{- end }}

{{- define "moorage.metadata" -}}
{{- $root := first . -}}
name: {{ last . | quote }}
namespace: {{ quote $root.Release.Namespace }}
labels:
  {{- include "moorage.labels" $root | nindent 2 }}
{{- end }}
