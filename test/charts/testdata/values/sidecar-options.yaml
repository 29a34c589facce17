sidecar:
  image:
    tag: v2
    digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  secrets: [kafka.login, webhook]
  configMaps: [kafka-client]
  env:
    - {name: OTEL_SERVICE_NAME, value: payouts}
  rackFromLabel: topology.kubernetes.io/zone
  healthPort: 9072
  readinessProbe: {enabled: true}
  resources:
    limits: {memory: 256Mi}
  podMonitor:
    enabled: true
    labels: {release: prometheus}
  disruptionBudget:
    enabled: true
    maxUnavailable: 25%
  keda:
    enabled: true
    metadata: {tls: enable, sasl: scram_sha512, excludePersistentLag: true}
    authenticationRef: {name: kafka}
  offsetsCheck:
    enabled: true
    margin: 2d
    podLabels: {kafka-client: "true"}
    podAnnotations: {sidecar.istio.io/inject: "false"}
