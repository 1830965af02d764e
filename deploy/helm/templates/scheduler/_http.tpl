{{- define "moorage.issuesTickets" -}}
{{- if and (not .Values.shadow.enabled) (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}true{{ end }}
{{- end }}

{{- define "moorage.scheme" -}}
{{ ternary "https" "http" (not (empty .Values.http.tlsSecret)) }}
{{- end }}
