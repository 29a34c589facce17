{{- define "kafka-sidecar-app.name" -}}
{{ default .Release.Name .Values.name }}
{{- end }}

{{- define "kafka-sidecar-app.selectorLabels" -}}
app.kubernetes.io/name: {{ include "kafka-sidecar-app.name" . | quote }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "kafka-sidecar-app.labels" -}}
{{ include "kafka-sidecar-app.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "kafka-sidecar-app.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (ternary (include "kafka-sidecar-app.name" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/* Those of the values that are not empty. */}}
{{- define "kafka-sidecar-app.given" -}}
{{- range $key, $value := . }}
{{- if $value }}
{{ toYaml (dict $key $value) }}
{{- end }}
{{- end }}
{{- end }}
