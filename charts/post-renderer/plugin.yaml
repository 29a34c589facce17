# Helm 4 takes a post-renderer only as a plugin. This one runs the "sidecar" on PATH.
apiVersion: v1
type: postrenderer/v1
name: kafka-sidecar
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: sidecar
      args: [inject]
