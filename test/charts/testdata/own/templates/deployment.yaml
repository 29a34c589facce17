{{- define "own.deployment" }}
---
apiVersion: apps/v1
kind: {{ .Values.workloadKind | default "Deployment" }}
metadata:
  name: {{ .Values.workloadName | default .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {team: payments}
spec:
  replicas: 3
  selector:
    matchLabels: {app: payouts}
  template:
    metadata:
      labels: {app: payouts}
      annotations: {note: "007"}
    spec:
      terminationGracePeriodSeconds: 45
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000680000
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: sockets, emptyDir: {}}
      initContainers:
        - name: proxy
          image: proxy
          restartPolicy: Always
          securityContext: &restricted
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      containers:
        - name: logs
          image: logs
          securityContext: *restricted
        - name: payouts
          image: payouts:{{ .Chart.AppVersion }}
          securityContext: *restricted
          ports:
            - containerPort: 8080
          lifecycle:
            postStart: {exec: {command: [warm-up]}}
            {{- with .Values.preStop }}
            preStop: {{ toJson . }}
            {{- end }}
{{ .Values.appended }}
{{- end }}
{{- if .Values.withoutSidecar }}
{{ include "own.deployment" . }}
{{- else }}
{{ include "kafka-sidecar.inject" (list . "own.deployment") }}
{{- end }}
