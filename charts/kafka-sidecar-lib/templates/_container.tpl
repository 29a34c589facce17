{{/* Takes the library's own scope, since the parent's appVersion is the app's. */}}
{{- define "kafka-sidecar.image" -}}
  {{- $image := .Values.image }}
  {{- required "kafka-sidecar: set sidecar.image.repository to where you pushed the sidecar's image" $image.repository }}
  {{- print ":" (default .Chart.AppVersion $image.tag) }}
  {{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "kafka-sidecar.container" -}}
name: kafka-sidecar
{{ include "kafka-sidecar.common" . }}
args:
  - run
  {{- if .values.staticMembership }}
  - --kafka-property=group.instance.id=$(POD_NAMESPACE).$(POD_NAME)
  {{- end }}
  {{- if .values.rackFromLabel }}
  - --kafka-property=client.rack=$(POD_RACK)
  {{- end }}
{{- if .values.native }}
restartPolicy: Always
{{- end }}
ports:
  - name: sidecar-health
    containerPort: {{ int .values.healthPort }}
startupProbe:
  httpGet: {path: /startupz, port: sidecar-health}
  periodSeconds: 1
  failureThreshold: 120
livenessProbe:
  httpGet: {path: /livez, port: sidecar-health}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- if .values.readinessProbe.enabled }}
readinessProbe:
  httpGet: {path: /readyz, port: sidecar-health}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}
lifecycle:
  preStop:
    exec:
      command: [/usr/local/bin/sidecar, drain]
{{- end }}

{{/*
What the sidecar shares with the offsets check. The file is named by a variable,
so that the hook and "kubectl exec" find it too.
*/}}
{{- define "kafka-sidecar.common" -}}
image: {{ quote .image }}
imagePullPolicy: {{ .values.image.pullPolicy }}
resources: {{- toYaml (default dict .values.resources) | nindent 2 }}
securityContext: {{- toYaml (default dict .values.securityContext) | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - name: SIDECAR_CONFIG
    value: /etc/sidecar/settings/sidecar.yaml
  - name: SIDECAR_HEALTH_LISTEN
    value: ":{{ int .values.healthPort }}"
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: POD_NAMESPACE
    valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
  {{- with .values.rackFromLabel }}
  - name: POD_RACK
    valueFrom: {fieldRef: {fieldPath: "metadata.labels['{{ . }}']"}}
  {{- end }}
  {{- with .values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
volumeMounts:
  - {name: sidecar-settings, mountPath: /etc/sidecar/settings, readOnly: true}
  {{- /* No subPath: a file that is mounted through one is never updated. */}}
  {{- range $i, $name := .values.secrets }}
  - {name: sidecar-secret-{{ $i }}, mountPath: /etc/sidecar/secrets/{{ $name }}, readOnly: true}
  {{- end }}
  {{- range $i, $name := .values.configMaps }}
  - {name: sidecar-configmap-{{ $i }}, mountPath: /etc/sidecar/configmaps/{{ $name }}, readOnly: true}
  {{- end }}
  {{- with .values.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "kafka-sidecar.volumes" -}}
- name: sidecar-settings
  downwardAPI:
    items:
      - path: sidecar.yaml
        fieldRef: {fieldPath: "metadata.annotations['kafka-sidecar/settings']"}
{{- range $i, $name := .values.secrets }}
- name: sidecar-secret-{{ $i }}
  secret: {secretName: {{ quote $name }}}
{{- end }}
{{- range $i, $name := .values.configMaps }}
- name: sidecar-configmap-{{ $i }}
  configMap: {name: {{ quote $name }}}
{{- end }}
{{- end }}
