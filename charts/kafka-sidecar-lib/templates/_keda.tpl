{{- define "kafka-sidecar.keda" -}}
{{- $keda := .values.keda }}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}
  {{- fail "kafka-sidecar: sidecar.keda.minReplicas is above maxReplicas" }}
{{- end }}
{{- $variables := include "kafka-sidecar.kedaVariables" .values | fromYaml }}
{{- if and (hasKey $variables "partitions") (gt (int $keda.maxReplicas) (max 1 $keda.minReplicas)) }}
  {{- fail "kafka-sidecar: replicas with fixed partitions do not share the work; remove SIDECAR_PARTITIONS from sidecar.env, or set sidecar.keda.enabled=false" }}
{{- end }}
{{- if and $keda.topics (gt (len .subscriptions) 1) }}
  {{- fail "kafka-sidecar: sidecar.keda.topics serves only one subscription; with several, name each one's topics in sidecar.settings" }}
{{- end -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- /* KEDA allows 63 characters for its autoscaler's name, which is this one after "keda-hpa-". */}}
  {{- include "kafka-sidecar.metadata" (list .workload (include "kafka-sidecar.shorten" (list .workload.metadata.name 54)) dict) | nindent 2 }}
spec:
  {{- range include "kafka-sidecar.kedaWarnings" .values | fromYamlArray }}
  # Warning: {{ . }}
  {{- end }}
  scaleTargetRef:
    apiVersion: apps/v1
    kind: {{ .workload.kind }}
    name: {{ quote .workload.metadata.name }}
  minReplicaCount: {{ int $keda.minReplicas }}
  maxReplicaCount: {{ int $keda.maxReplicas }}
  pollingInterval: {{ int $keda.pollingInterval }}
  cooldownPeriod: {{ int $keda.cooldownPeriod }}
  triggers:
    {{- $watchedFor := dict }}
    {{- range .subscriptions }}
    {{- $subscription := deepCopy . }}
    {{- range $key, $text := omit $variables "partitions" }}
      {{- if $text }}
        {{- $_ := set $subscription $key $text }}
      {{- else if eq $key "retry-delays" }}
        {{- $_ := set $subscription $key "unknown" }}
      {{- end }}
    {{- end }}
    {{- /* The sidecar lets no two subscriptions share a group, so one of them has another. */}}
    {{- with $group := default $subscription.group (get (default dict $keda.metadata) "consumerGroup") }}
      {{- if hasKey $watchedFor (toString $group) }}
        {{- fail (printf "kafka-sidecar: KEDA would watch the group %q for both %v and %v; write each subscription's group out in its own settings, even if its kafka-config has it, and leave sidecar.keda.metadata.consumerGroup unset" (toString $group) (get $watchedFor (toString $group)) $subscription.name) }}
      {{- end }}
      {{- $_ := set $watchedFor (toString $group) $subscription.name }}
    {{- end }}
    {{- /* Without a topic KEDA looks at those with commits, and an expired group has none. */}}
    {{- range default (list "") (include "kafka-sidecar.items" (default $subscription.topic $keda.topics) | fromYamlArray) }}
    - type: kafka
      metadata: {{- include "kafka-sidecar.kedaMetadata" (list $keda $subscription .) | nindent 8 }}
      {{- with $keda.authenticationRef }}
      authenticationRef: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- end }}
{{- end }}

{{/*
The settings that matter to KEDA and that env gives, where they beat the file. One that
only the cluster can fill in is "". The brokers are left out, since KEDA may need other
names for them than the pod. Takes the library's values.
*/}}
{{- define "kafka-sidecar.kedaVariables" -}}
  {{- $found := dict }}
  {{- range $key := list "group" "topic" "partitions" "retry-delays" }}
    {{- range $.env }}
      {{- if eq (toString .name) (print "SIDECAR_" ($key | upper | replace "-" "_")) }}
        {{- $text := default "" .value | toString | trim }}
        {{- if or .valueFrom (contains "$(" $text) }}
          {{- $_ := set $found $key "" }}
        {{- else if $text }}
          {{- $_ := set $found $key $text }}
        {{- else }}
          {{- $_ := unset $found $key }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- toYaml $found }}
{{- end }}

{{/*
Names the sources that cannot be read here, and may beat what KEDA is told. They are no
error, since they may well say the same. Takes the library's values.
*/}}
{{- define "kafka-sidecar.kedaWarnings" -}}
  {{- $variables := include "kafka-sidecar.kedaVariables" . | fromYaml }}
  {{- $metadata := default dict .keda.metadata }}
  {{- $options := dict "group" $metadata.consumerGroup "topic" .keda.topics }}
  {{- $warnings := list }}
  {{- range $own := default (list dict) (default dict .settings).subscriptions }}
    {{- range $key, $option := $options }}
      {{- $source := "" }}
      {{- if or $option (get $variables $key) }}
      {{- else if hasKey $variables $key }}
        {{- $source = print "SIDECAR_" (upper $key) }}
      {{- else if and $own (ne $key "topic") (get $own "kafka-config") (not (get $own $key)) }}
        {{- $source = "its kafka-config" }}
      {{- end }}
      {{- with $source }}
        {{- $warnings = append $warnings (printf "KEDA takes the %s of the subscription %v from the settings, and cannot read %s, which comes first; if the two differ, no pod may start when records wait" $key (default "default" $own.name) .) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- toYaml $warnings }}
{{- end }}

{{/* One trigger's metadata. Takes (list KEDA SUBSCRIPTION TOPIC). */}}
{{- define "kafka-sidecar.kedaMetadata" -}}
  {{- $keda := index . 0 }}
  {{- $subscription := index . 1 }}
  {{- $topic := index . 2 }}
  {{- if hasKey $subscription "partitions" }}
    {{- fail "kafka-sidecar: with fixed partitions every replica reads the same records; remove partitions, or set sidecar.keda.enabled=false" }}
  {{- end }}
  {{- if and (index $subscription "retry-delays") (eq (int $keda.minReplicas) 0) }}
    {{- fail "kafka-sidecar: parked records do not count in the lag, so KEDA would stop the last pod while they wait; with retry-delays, set sidecar.keda.minReplicas to 1 or more" }}
  {{- end }}
  {{- if not (regexMatch "^[a-zA-Z0-9._-]+$" $topic) }}
    {{- fail (printf "kafka-sidecar: KEDA needs topics by name, not %q; list them in sidecar.keda.topics" $topic) }}
  {{- end }}
  {{- $metadata := dict
    "bootstrapServers" (include "kafka-sidecar.kedaBrokers" $subscription.brokers)
    "consumerGroup" (default "" $subscription.group) }}
  {{- range $key, $value := $keda.metadata }}
    {{- $_ := set $metadata $key (ternary $value (toJson $value) (kindIs "string" $value)) }}
  {{- end }}
  {{- range $key := list "bootstrapServers" "consumerGroup" }}
    {{- if or (not (get $metadata $key)) (contains "${" (get $metadata $key)) }}
      {{- fail (printf "kafka-sidecar: KEDA reads neither the sidecar's files nor variables that the pod fills in; write brokers and group out in sidecar.settings, or set sidecar.keda.metadata.%s" $key) }}
    {{- end }}
  {{- end }}
  {{- /*
  With these KEDA counts a lag of 1 for a partition without a commit, and any lag
  wakes a pod. The policy moves no offset: the sidecar restores its checkpoints.
  */}}
  {{- $fixed := dict
    "topic" $topic
    "lagThreshold" (toString (int $keda.lagThreshold))
    "offsetResetPolicy" "latest"
    "scaleToZeroOnInvalidOffset" "false"
    "activationLagThreshold" "0" }}
  {{- range $key, $value := $fixed }}
    {{- if hasKey $metadata $key }}
      {{- fail (printf "kafka-sidecar: remove sidecar.keda.metadata.%s; the chart sets it, so that a group whose offsets have expired still wakes" $key) }}
    {{- end }}
  {{- end }}
  {{- toYaml (merge $metadata $fixed) }}
{{- end }}

{{/* KEDA takes only HOST:PORT, where the sidecar also takes a scheme or no port. */}}
{{- define "kafka-sidecar.kedaBrokers" -}}
  {{- $brokers := list }}
  {{- range include "kafka-sidecar.items" . | fromYamlArray }}
    {{- $address := regexReplaceAll "^\\w+://|/$" . "" }}
    {{- $brokers = append $brokers (ternary $address (print $address ":9092") (regexMatch ":[0-9]+$" $address)) }}
  {{- end }}
  {{- join "," $brokers }}
{{- end }}
