{{- if .Values.alerts.enabled }}
{{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- $names := list }}
{{- range $group := $spec.groups }}
  {{- $kept := list }}
  {{- range $group.rules }}
    {{- $names = append $names .alert }}
    {{- if not (has .alert $.Values.alerts.without) }}{{ $kept = append $kept . }}{{ end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range .Values.alerts.without }}
  {{- if not (has . $names) }}
    {{- fail (printf "alerts.without names %q, but the alerts are: %s" . (join ", " $names)) }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "kafka-sidecar-app.name" . }}-sidecar
  labels: {{- merge dict .Values.alerts.labels (include "kafka-sidecar-app.labels" . | fromYaml) | toYaml | nindent 4 }}
spec: {{- toYaml $spec | nindent 2 }}
{{- end }}
