brokers: kafka:9092
group: payouts
topic: refunds
api-token-file: /etc/sidecar/secrets/kafka-login/password
