{{- /*
How `moorage queues` and its kin get in with only a kubeconfig; see docs/access.md. Without the admission policy anyone
could ask for a ticket in another's name, so a cluster that is too old for it gets none of this.
*/}}
{{- if include "moorage.issuesTickets" . }}
{{- $name := printf "moorage-ticket-%s" .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "moorage.metadata" (list . "moorage-ticket") | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [serviceaccounts/token]
        resourceNames: [moorage-ticket]
  variables:
    - name: plain
      expression: >-
        ['moorage/user=' + request.userInfo.username, 'moorage/uid=' + request.userInfo.?uid.orValue('')]
        + request.userInfo.?groups.orValue([]).map(group, 'moorage/group=' + group)
    - name: extra
      expression: request.userInfo.?extra.orValue({})
  validations:
    - message: a ticket must name nobody but the user who asks for it
      expression: >-
        object.spec.audiences.all(audience, audience in variables.plain || variables.extra.exists(key,
        variables.extra[key].exists(value, audience == 'moorage/extra=' + key + '=' + value)))
    {{- /* An extra attribute can narrow a user's rights, as OpenShift's scopes do. */}}
    - message: a ticket must name the user in full
      expression: >-
        variables.plain.all(audience, audience in object.spec.audiences) && variables.extra.all(key,
        variables.extra[key].all(value, 'moorage/extra=' + key + '=' + value in object.spec.audiences))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "moorage.metadata" (list . "moorage-reader") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [moorage-ticket]
    verbs: [create]
  - apiGroups: [""]
    resources: [services]
    resourceNames: [yunikorn-service]
    verbs: [get]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["{{ if .Values.http.tlsSecret }}https:{{ end }}yunikorn-service:{{ .Values.service.port }}"]
    verbs: [get, create]  {{- /* `moorage explain --file` posts its manifests. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "moorage.metadata" (list . "moorage-reader") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: moorage-reader}
subjects:
  {{- /* The scheduler asks for a false ticket, to see that the policy refuses it. */}}
  - {kind: ServiceAccount, name: {{ include "moorage.account" . | quote }}, namespace: {{ quote .Release.Namespace }}}
  {{- with .Values.http.readers }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
