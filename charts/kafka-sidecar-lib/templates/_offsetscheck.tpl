{{/* Its pods lack the workload's labels, which would put them behind the app's Service. */}}
{{- define "kafka-sidecar.offsetsCheck" -}}
{{- $check := .values.offsetsCheck }}
{{- $pod := .workload.spec.template.spec }}
{{- $name := include "kafka-sidecar.shorten" (list (print .workload.metadata.name "-offsets-check") 52) }}
{{- $common := include "kafka-sidecar.common" . | fromYaml }}
{{- $volumes := list }}
{{- $mounts := list }}
{{- /* A StatefulSet's claims are not among the pod's volumes, and stay behind. */}}
{{- range $volume := $pod.volumes }}
  {{- range $common.volumeMounts }}
    {{- if eq .name $volume.name }}
      {{- $volumes = append $volumes $volume }}
      {{- $mounts = append $mounts . }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $_ := set $common "volumeMounts" $mounts -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "kafka-sidecar.metadata" (list .workload $name dict) | nindent 2 }}
spec:
  schedule: {{ quote $check.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 600
      template:
        metadata:
          labels:
            {{- merge (dict "kafka-sidecar/offsets-check" $name) $check.podLabels | toYaml | nindent 12 }}
          annotations:
            {{- merge (dict "kafka-sidecar/settings" (toYaml .settings)) $check.podAnnotations | toYaml | nindent 12 }}
        spec:
          restartPolicy: Never
          {{- with pick $pod "serviceAccountName" "automountServiceAccountToken" "imagePullSecrets" "securityContext" "nodeSelector" "tolerations" "dnsPolicy" "dnsConfig" "hostAliases" }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
          volumes: {{- uniq $volumes | toYaml | nindent 12 }}
          containers:
            {{- range $i, $subscription := .subscriptions }}
            - name: check-{{ $i }}
              args:
                - offsets
                - check
                - {{ print "--subscription=" $subscription.name | quote }}
                {{- with $check.margin }}
                - --margin={{ . }}
                {{- end }}
              {{- toYaml $common | nindent 14 }}
            {{- end }}
{{- end }}
