{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kafka-sidecar-app.name" . }}-sidecar-dashboard
  labels: {{- merge dict .Values.dashboard.labels (include "kafka-sidecar-app.labels" . | fromYaml) | toYaml | nindent 4 }}
data: {{- dict "kafka-sidecar.json" (.Files.Get "files/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
