sidecar:
  appContainer: payouts
  volumeMounts:
    - {name: sockets, mountPath: /run/sidecar}
