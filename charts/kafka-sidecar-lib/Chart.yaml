apiVersion: v2
name: kafka-sidecar-lib
description: Adds kafka-sidecar to a Deployment or StatefulSet of your own chart
type: library
version: 0.1.0
appVersion: v0.1.0
keywords: [kafka, sidecar]
