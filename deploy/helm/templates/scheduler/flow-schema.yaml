{{- /* Kubernetes gives this priority level only to the Leases of accounts in kube-system. */}}
{{- $api := "flowcontrol.apiserver.k8s.io/v1" }}
{{- if and .Values.flowSchema.enabled (.Capabilities.APIVersions.Has $api) (not .Values.shadow.enabled) }}
apiVersion: {{ $api }}
kind: FlowSchema
metadata:
  name: moorage-lease-{{ .Release.Namespace }}
  labels:
    {{- include "moorage.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: {{ quote .Values.serviceAccount }}, namespace: {{ quote .Release.Namespace }}}
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          namespaces: [{{ quote .Release.Namespace }}]
          verbs: [get, create, patch]
{{- end }}
