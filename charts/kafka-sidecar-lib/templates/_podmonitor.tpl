{{- define "kafka-sidecar.podMonitor" -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "kafka-sidecar.metadata" (list .workload (print .workload.metadata.name "-sidecar") .values.podMonitor.labels) | nindent 2 }}
spec:
  selector: {{- toYaml .workload.spec.selector | nindent 4 }}
  podMetricsEndpoints:
    - port: sidecar-health
      path: /metrics
      interval: {{ .values.podMonitor.interval }}
{{- end }}
