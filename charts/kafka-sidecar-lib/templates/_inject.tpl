{{/*
The library's one public template:

  {{ include "kafka-sidecar.inject" (list . "NAME") }}

NAME is a template that renders a Deployment or a StatefulSet. The result is that
workload with the sidecar in it, followed by the resources that are enabled.

The other templates take a dict of: values (the library's), workload, settings,
subscriptions and image.
*/}}
{{- define "kafka-sidecar.inject" -}}
  {{- $root := index . 0 }}
  {{- if not (hasKey $root.Subcharts "sidecar") }}
    {{- fail "kafka-sidecar: give the dependency kafka-sidecar-lib the line \"alias: sidecar\" in Chart.yaml" }}
  {{- end }}
  {{- $values := deepCopy $root.Values.sidecar }}
  {{- $settings := include "kafka-sidecar.settings" $values | fromYaml }}
  {{- $context := dict
    "values" $values
    "workload" (include "kafka-sidecar.workload" (include (index . 1) $root) | fromYaml)
    "settings" $settings
    "subscriptions" (include "kafka-sidecar.subscriptions" $settings | fromYamlArray)
    "image" (include "kafka-sidecar.image" $root.Subcharts.sidecar) }}
  {{- if and $values.native (semverCompare "<1.29.0-0" $root.Capabilities.KubeVersion.Version) }}
    {{- fail (printf "kafka-sidecar: native sidecars need Kubernetes 1.29, and this is %s; set sidecar.native=false" $root.Capabilities.KubeVersion.Version) }}
  {{- end }}
  {{- include "kafka-sidecar.checkWorkload" $context }}
  {{- include "kafka-sidecar.addToPod" $context }}
  {{- if $values.keda.enabled }}
    {{- /* Otherwise every upgrade would undo KEDA's choice. */}}
    {{- $_ := unset $context.workload.spec "replicas" }}
  {{- end }}
  {{- toYaml $context.workload }}
  {{- range $resource := list "podMonitor" "disruptionBudget" "keda" "offsetsCheck" }}
    {{- if (index $values $resource).enabled }}
      {{- printf "\n---\n%s" (include (print "kafka-sidecar." $resource) $context) }}
    {{- end }}
  {{- end }}
{{- end }}

{{/*
Takes rendered text, in which Helm has not yet blanked the values that are unset.
fromYaml alone would quietly drop a second document.
*/}}
{{- define "kafka-sidecar.workload" -}}
  {{- $found := list }}
  {{- range regexSplit "(?m)^---" (replace "<no value>" "" .) -1 }}
    {{- $document := fromYaml . }}
    {{- with $document.Error }}
      {{- fail (print "kafka-sidecar: the template to inject into is not valid YAML: " .) }}
    {{- end }}
    {{- with $document }}{{ $found = append $found . }}{{ end }}
  {{- end }}
  {{- if or (ne (len $found) 1) (not (has (first $found).kind (list "Deployment" "StatefulSet"))) }}
    {{- fail "kafka-sidecar: the template to inject into must render one Deployment or StatefulSet and nothing else" }}
  {{- end }}
  {{- toYaml (first $found) }}
{{- end }}

{{- define "kafka-sidecar.checkWorkload" -}}
  {{- if and .values.staticMembership (ne .workload.kind "StatefulSet") }}
    {{- fail "kafka-sidecar: sidecar.staticMembership needs a StatefulSet, whose pods keep their names" }}
  {{- end }}
  {{- range .workload.spec.template.spec.containers }}
    {{- range .ports }}
      {{- if eq (int .containerPort) (int $.values.healthPort) }}
        {{- fail (printf "kafka-sidecar: the app already uses port %d; set sidecar.healthPort to another" (int .containerPort)) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/*
The settings travel in an annotation and not in a ConfigMap, so a pod keeps the
ones it started with, a change rolls the pods, and a rollback restores them.
*/}}
{{- define "kafka-sidecar.addToPod" -}}
  {{- $template := .workload.spec.template }}
  {{- $pod := $template.spec }}
  {{- include "kafka-sidecar.holdApp" . }}
  {{- $annotations := set (default dict $template.metadata.annotations) "kafka-sidecar/settings" (toYaml .settings) }}
  {{- $_ := set $template.metadata "annotations" $annotations }}
  {{- $_ = set $pod "volumes" (concat (default list $pod.volumes) (include "kafka-sidecar.volumes" . | fromYamlArray)) }}
  {{- $_ = set $pod "terminationGracePeriodSeconds" (include "kafka-sidecar.graceSeconds" . | int) }}
  {{- /* Last, so that a mesh's proxy outlives the last commit. */}}
  {{- $list := ternary "initContainers" "containers" .values.native }}
  {{- $_ = set $pod $list (append (default list (index $pod $list)) (include "kafka-sidecar.container" . | fromYaml)) }}
{{- end }}

{{/* Holds back the app's SIGTERM until the sidecar has drained. */}}
{{- define "kafka-sidecar.holdApp" -}}
  {{- $containers := .workload.spec.template.spec.containers }}
  {{- $name := default (first $containers).name .values.appContainer }}
  {{- $app := dict }}
  {{- range $containers }}
    {{- if eq .name $name }}{{ $app = . }}{{ end }}
  {{- end }}
  {{- if not $app }}
    {{- fail (printf "kafka-sidecar: sidecar.appContainer is %q, but the pod has no such container" $name) }}
  {{- end }}
  {{- $lifecycle := default dict $app.lifecycle }}
  {{- if not $lifecycle.preStop }}
    {{- $_ := set $lifecycle "preStop" (dict "httpGet" (dict "path" "/drained" "port" (int .values.healthPort))) }}
    {{- $_ = set $app "lifecycle" $lifecycle }}
  {{- else if not .values.keepAppPreStop }}
    {{- fail (printf "kafka-sidecar: container %q has a preStop hook, and can have only one; remove it, or make it wait for http://127.0.0.1:%d/drained and set sidecar.keepAppPreStop=true" $name (int .values.healthPort)) }}
  {{- end }}
{{- end }}

{{/*
One period covers the drain, 10 s for the last commit, 6 s to leave the group, and
then the app's own stop, which keeps the time that the workload gave it.
*/}}
{{- define "kafka-sidecar.graceSeconds" -}}
  {{- $drain := 0 }}
  {{- range .subscriptions }}
    {{- $drain = max $drain (include "kafka-sidecar.drainSeconds" .) }}
  {{- end }}
  {{- $app := .workload.spec.template.spec.terminationGracePeriodSeconds }}
  {{- add $drain 10 6 (ternary 30 $app (kindIs "invalid" $app)) }}
{{- end }}

{{/* The metadata of a resource that goes with the workload. Takes (list WORKLOAD NAME LABELS). */}}
{{- define "kafka-sidecar.metadata" -}}
{{- $own := (index . 0).metadata -}}
name: {{ index . 1 | quote }}
{{- with $own.namespace }}
namespace: {{ quote . }}
{{- end }}
{{- with merge dict (index . 2) (default dict $own.labels) }}
labels: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Cuts a name to a length, and keeps names that differ apart. Takes (list NAME LENGTH). */}}
{{- define "kafka-sidecar.shorten" -}}
  {{- $name := index . 0 }}
  {{- if gt (len $name) (index . 1) }}
    {{- $name = print ($name | trunc (sub (index . 1) 7 | int) | trimAll "-.") "-" (sha256sum $name | trunc 6) }}
  {{- end }}
  {{- $name }}
{{- end }}
