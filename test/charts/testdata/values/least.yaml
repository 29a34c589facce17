app:
  image: payouts:1.0
sidecar:
  image:
    repository: kafka-sidecar
  settings:
    brokers: kafka:9092
    group: payouts
    topic: refunds
