{{- if .Values.service.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kafka-sidecar-app.name" . | quote }}
  labels: {{- include "kafka-sidecar-app.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "kafka-sidecar-app.selectorLabels" . | nindent 4 }}
  ports:
    {{- range .Values.app.ports }}
    - name: {{ default (print "port-" (int .containerPort)) .name | quote }}
      port: {{ int .containerPort }}
      protocol: {{ default "TCP" .protocol }}
    {{- else }}
      {{- fail "service.enabled needs a port in app.ports" }}
    {{- end }}
{{- end }}
{{- if eq .Values.kind "StatefulSet" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "kafka-sidecar-app.name" . }}-pods
  labels: {{- include "kafka-sidecar-app.labels" . | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "kafka-sidecar-app.selectorLabels" . | nindent 4 }}
{{- end }}
