{{- /* These values are settings. Helm renders this folder before defaults.yaml, which writes them out. */}}
{{- $settings := dict }}
{{- if .Values.http.anonymous }}
{{- $_ := set $settings "moorage.http.anonymous" (toString .Values.http.anonymous) }}
{{- end }}
{{- with .Values.http.allowedOrigins }}
{{- $_ := set $settings "moorage.http.allowedOrigins" (toStrings . | join ",") }}
{{- end }}
{{- $_ := set .Values "yunikornDefaults" (mergeOverwrite $settings (.Values.yunikornDefaults | default dict)) }}
