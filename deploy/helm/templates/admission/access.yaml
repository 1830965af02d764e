{{- if and .Values.embedAdmissionController (not .Values.shadow.enabled) }}
{{- $account := .Values.admissionController.serviceAccount }}
{{- if ne $account .Values.serviceAccount }}
{{- include "moorage.serviceAccount" (list . $account) }}
{{- end }}
{{- include "moorage.boundRole" (list . "ClusterRole" "moorage-admission" $account) }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations, validatingadmissionpolicies]
    verbs: [create]  {{- /* RBAC cannot limit a creation by name. */}}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [yunikorn-admission-controller-mutations, yunikorn-admission-controller-validations]
    verbs: [get, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [moorage-user-info]
    verbs: [get, update]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames: [moorage-user-info]
    verbs: [get]
{{- include "moorage.boundRole" (list . "Role" "moorage-admission" $account) }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [admission-controller-secrets]
    verbs: [get, update]
{{- end }}
