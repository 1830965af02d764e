{{/*
Takes the context and a name. An account that something else made is used as it is. YuniKorn's chart makes its accounts
only at the first install and outside the release, so Helm would refuse to take them over, and the way back needs them.
*/}}
{{- define "moorage.serviceAccount" -}}
{{- $root := first . -}}
{{- $live := lookup "v1" "ServiceAccount" $root.Release.Namespace (last .) -}}
{{- if or (not $live) (include "moorage.owns" (list $root $live)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "moorage.metadata" . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Takes the context, "Role" or "ClusterRole", its name and the account. The role's rules have to follow. */}}
{{- define "moorage.boundRole" -}}
{{- $root := first . -}}
{{- $kind := index . 1 -}}
{{- $metadata := include "moorage.metadata" (list $root (index . 2)) | fromYaml -}}
{{- if eq $kind "ClusterRole" }}
{{- $metadata = dict "name" (printf "%s-%s" $metadata.name $metadata.namespace) "labels" $metadata.labels }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ last . | quote }}, namespace: {{ quote $root.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{- end }}
