{{/* The settings file. Takes the library's values. */}}
{{- define "kafka-sidecar.settings" -}}
  {{- $settings := default dict .settings }}
  {{- if hasKey $settings "health-listen" }}
    {{- fail "kafka-sidecar: the probes and hooks must know the port; set sidecar.healthPort in place of health-listen" }}
  {{- end }}
  {{- range .env }}
    {{- if has .name (list "SIDECAR_CONFIG" "SIDECAR_HEALTH_LISTEN" "SIDECAR_DRAIN_TIMEOUT") }}
      {{- fail (printf "kafka-sidecar: sidecar.env sets %s, which the pod's hooks and grace period depend on; use sidecar.settings and sidecar.healthPort" .name) }}
    {{- end }}
  {{- end }}
  {{- range prepend (default list $settings.subscriptions) $settings }}
    {{- /* Helm reads a bare "off" as false, which would name a topic. */}}
    {{- if eq (toJson (index . "checkpoint-topic")) "false" }}
      {{- $_ := set . "checkpoint-topic" "off" }}
    {{- end }}
  {{- end }}
  {{- toYaml $settings }}
{{- end }}

{{/*
Each subscription with the file's top-level keys as its defaults. Takes the settings.
A key without a value counts as absent, as it does for the sidecar.
*/}}
{{- define "kafka-sidecar.subscriptions" -}}
  {{- $all := list }}
  {{- range default (list dict) .subscriptions }}
    {{- $subscription := dict "name" "default" }}
    {{- range list (omit $ "subscriptions") . }}
      {{- range $key, $value := . }}
        {{- if not (kindIs "invalid" $value) }}
          {{- $_ := set $subscription $key $value }}
        {{- end }}
      {{- end }}
    {{- end }}
    {{- $all = append $all $subscription }}
  {{- end }}
  {{- toYaml $all }}
{{- end }}

{{/* A subscription's drain-timeout, rounded up. Adding it to a date is Helm's only way to parse it. */}}
{{- define "kafka-sidecar.drainSeconds" -}}
  {{- $timeout := index . "drain-timeout" }}
  {{- $timeout = ternary "20s" (toString $timeout) (kindIs "invalid" $timeout) }}
  {{- if not (regexMatch "^(0|([0-9]+(\\.[0-9]+)?(h|m|s|ms))+)$" $timeout) }}
    {{- fail (printf "kafka-sidecar: the grace period is derived from drain-timeout, so write it like 45s or 2m30s, not %q" $timeout) }}
  {{- end }}
  {{- $start := toDate "2006-01-02" "2000-01-01" }}
  {{- sub ($start | dateModify $timeout | dateModify "999ms" | unixEpoch) (unixEpoch $start) }}
{{- end }}

{{/* The items of a setting that may be a list, or one text with commas or spaces. A pattern stays whole. */}}
{{- define "kafka-sidecar.items" -}}
  {{- $items := list }}
  {{- range toStrings (default list .) }}
    {{- $items = concat $items (ternary (list (trim .)) (regexFindAll "[^,;\\s]+" . -1) (contains "^" .)) }}
  {{- end }}
  {{- toYaml $items }}
{{- end }}
