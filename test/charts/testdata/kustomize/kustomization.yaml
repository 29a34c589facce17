resources: [app.yaml]
namePrefix: prod-
secretGenerator:
  - name: kafka-login
    literals: [password=open]
transformers: [kafka-sidecar.yaml]
