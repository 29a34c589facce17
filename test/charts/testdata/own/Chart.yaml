# A team's own chart, which takes the sidecar from the library.
apiVersion: v2
name: own
version: 1.0.0
appVersion: 9.9.9
dependencies:
  - name: kafka-sidecar-lib
    alias: sidecar
    version: 0.1.0
    repository: file://../kafka-sidecar-lib
