{{- define "kafka-sidecar-app.workload" -}}
{{- $name := include "kafka-sidecar-app.name" . -}}
apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: {{ quote $name }}
  labels: {{- include "kafka-sidecar-app.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- if eq .Values.kind "StatefulSet" }}
  serviceName: {{ $name }}-pods
  podManagementPolicy: Parallel
  {{- end }}
  selector:
    matchLabels: {{- include "kafka-sidecar-app.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "kafka-sidecar-app.selectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "kafka-sidecar-app.serviceAccountName" . | quote }}
      automountServiceAccountToken: {{ .Values.serviceAccount.automountToken }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      terminationGracePeriodSeconds: {{ int .Values.app.stopSeconds }}
      {{- include "kafka-sidecar-app.given" (pick .Values "imagePullSecrets" "volumes" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName") | nindent 6 }}
      containers:
        - name: app
          image: {{ required "set app.image to your app's image" .Values.app.image | quote }}
          {{- include "kafka-sidecar-app.given" (omit .Values.app "image" "stopSeconds") | nindent 10 }}
{{- end }}
{{- include "kafka-sidecar.inject" (list . "kafka-sidecar-app.workload") }}
