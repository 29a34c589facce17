# What payouts reads.
brokers: kafka.streaming.svc:9093
group: payouts
topic: [refunds, "007"]
filter: '!tombstone'
webhook: http://127.0.0.1:8080/refunds
kafka-property:
  security.protocol: SASL_SSL
  sasl.mechanism: SCRAM-SHA-512
  sasl.username: payouts
sasl-password-file: /etc/sidecar/secrets/kafka-login/password
