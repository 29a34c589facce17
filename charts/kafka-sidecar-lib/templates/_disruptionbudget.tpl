{{- define "kafka-sidecar.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kafka-sidecar.metadata" (list .workload .workload.metadata.name dict) | nindent 2 }}
spec:
  selector: {{- toYaml .workload.spec.selector | nindent 4 }}
  maxUnavailable: {{ toJson .values.disruptionBudget.maxUnavailable }}
{{- end }}
