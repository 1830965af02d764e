{{- /*
The webhook writes the policy, since that follows the ConfigMaps. The release owns the binding, so a rollback to
YuniKorn, which runs none of this chart's hooks, also takes the policy out of force.
*/}}
{{- if and .Values.embedAdmissionController (not .Values.shadow.enabled) (include "moorage.hasPolicies" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: moorage-user-info
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
spec:
  policyName: moorage-user-info
  validationActions: [Deny]
{{- end }}
