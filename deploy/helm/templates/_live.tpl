{{/* What the cluster holds already. Each answer is "true" or empty, and `helm template` sees an empty cluster. */}}

{{/* Takes the context and an object. */}}
{{- define "moorage.owns" -}}
{{- $root := first . -}}
{{- if eq (last . | dig "metadata" "annotations" "meta.helm.sh/release-name" "") $root.Release.Name }}true{{ end }}
{{- end }}

{{/* Takes the context and a Deployment's name. */}}
{{- define "moorage.hasDeployed" -}}
{{- $root := first . -}}
{{ include "moorage.owns" (list $root (lookup "apps/v1" "Deployment" $root.Release.Namespace (last .))) }}
{{- end }}

{{- define "moorage.replacesYuniKorn" -}}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace (include "moorage.scheduler" .) }}
{{- if ne (dig "metadata" "labels" "app.kubernetes.io/name" "" .) "moorage" }}true{{ end }}
{{- end }}
{{- end }}

{{/* Whether the cluster has ValidatingAdmissionPolicies. */}}
{{- define "moorage.hasPolicies" -}}
{{- if semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}
