# The sidecar's part of the pod.
sidecar:
  secrets: [kafka-login]
  env:
    - name: OTEL_SERVICE_NAME
      value: payouts
  resources:
    limits: {memory: 256Mi}
