{{- if and .Values.embedAdmissionController (not .Values.shadow.enabled) }}
{{- $name := "yunikorn-admission-controller" }}
{{- $values := .Values.admissionController }}
{{- $replicas := include "moorage.admissionReplicas" . | int }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorage.metadata" (list . $name) | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {{ include "moorage.rollingUpdate" $values.hostNetwork }}
  selector:
    matchLabels:
      {{- include "moorage.selector" (list . $name) | nindent 6 }}
  template:
    metadata:
      {{- include "moorage.podMetadata" (list . $name $values) | nindent 6 }}
    spec:
      serviceAccountName: {{ quote $values.serviceAccount }}
      {{- include "moorage.placement" (list . $name $values) | nindent 6 }}
      securityContext:
        {{- include "moorage.podSecurity" (list . .Values.admissionPodSecurityContext) | nindent 8 }}
      containers:
        - name: {{ $name }}
          {{- include "moorage.image" . | nindent 10 }}
          args:
            - admission
            - --listen=:9089
            - --scheduler-account={{ .Values.serviceAccount }}
            {{- include "moorage.schedulerNames" . | trim | nindent 12 }}
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: webhook-api, containerPort: 9089, protocol: TCP}
          startupProbe:
            httpGet: &health {scheme: HTTPS, path: /health, port: webhook-api}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: *health
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: *health
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          securityContext:
            {{- toYaml .Values.admissionContainerSecurityContext | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
{{- if gt $replicas 1 }}
---
{{ include "moorage.budget" (list . $name) }}
{{- end }}
{{- end }}
