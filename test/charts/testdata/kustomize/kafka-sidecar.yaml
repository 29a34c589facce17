apiVersion: kafka-sidecar/v1
kind: KafkaSidecar
metadata:
  name: payouts
  annotations:
    config.kubernetes.io/function: |
      exec: {path: ./inject.sh}
spec:
  image: {repository: registry.example.com/kafka-sidecar, tag: v0.1.0}
  secrets: [kafka-login]
  disruptionBudget: {enabled: true}
