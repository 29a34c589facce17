apiVersion: v2
name: kafka-sidecar
description: Deploys an app's image with a sidecar that feeds it from Kafka
type: application
version: 0.1.0
keywords: [kafka, sidecar]
dependencies:
  - name: kafka-sidecar-lib
    alias: sidecar
    version: 0.1.0
    repository: file://../kafka-sidecar-lib
