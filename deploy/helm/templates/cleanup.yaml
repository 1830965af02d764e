{{- /*
The processes make these objects, so the release does not own them. Helm deletes whatever has a hook's name, creates the
hook, which is empty, and deletes that too. So they go with no Job, image or further rights.
*/}}
{{- define "moorage.cleanup" -}}
annotations:
  helm.sh/hook: {{ . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}

{{- if not .Values.shadow.enabled }}
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: moorage-yunikorn
  namespace: {{ quote .Release.Namespace }}
  {{- include "moorage.cleanup" "post-delete" | nindent 2 }}

{{- /* With the webhook off, they are removed only if it was ours until now: it may be deployed by other means. */}}
{{- $embedded := .Values.embedAdmissionController }}
{{- if or $embedded (include "moorage.hasDeployed" (list . "yunikorn-admission-controller")) }}
{{- range $kind, $suffix := dict "Mutating" "mutations" "Validating" "validations" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: yunikorn-admission-controller-{{ $suffix }}
  {{- include "moorage.cleanup" (ternary "post-delete" "post-upgrade" $embedded) | nindent 2 }}
{{- end }}
{{- if include "moorage.hasPolicies" . }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: moorage-user-info
  {{- include "moorage.cleanup" (ternary "post-delete" "post-upgrade" $embedded) | nindent 2 }}
spec:  {{- /* The least that the API server accepts. */}}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [bindings], operations: [CREATE]}]
  validations: [{expression: "true"}]
{{- end }}
{{- end }}
{{- end }}
