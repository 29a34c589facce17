# docs/kubernetes.md describes each value.

# The values of kafka-sidecar-lib. image.repository and settings are required.
sidecar: {}

app:
  image: ""
  imagePullPolicy: IfNotPresent
  command: []
  args: []
  env: []
  envFrom: []
  ports: []
  resources: {}
  volumeMounts: []
  startupProbe: {}
  livenessProbe: {}
  readinessProbe: {}
  # From its SIGTERM, which comes after the drain.
  stopSeconds: 30
  securityContext:
    allowPrivilegeEscalation: false
    capabilities:
      drop: [ALL]

# Defaults to the release's name.
name: ""
# Deployment or StatefulSet.
kind: Deployment
replicas: 1

service:
  enabled: false
  type: ClusterIP

serviceAccount:
  create: true
  name: ""
  annotations: {}
  automountToken: false

podLabels: {}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
imagePullSecrets: []
volumes: []
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# The rules and the dashboard cover every group, so one release is enough.
alerts:
  enabled: false
  labels: {}
  without: []

dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
