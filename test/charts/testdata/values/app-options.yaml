replicas: 3
app:
  command: [payouts]
  args: [--port, "8080"]
  env:
    - {name: MODE, value: live}
  envFrom:
    - secretRef: {name: database}
  ports:
    - {name: http, containerPort: 8080}
    - containerPort: 9090
  resources:
    requests: {cpu: 500m}
  volumeMounts:
    - {name: sockets, mountPath: /run/sidecar}
  startupProbe: {tcpSocket: {port: http}}
  livenessProbe: {httpGet: {path: /live, port: http}}
  readinessProbe: {httpGet: {path: /ready, port: http}}
sidecar:
  volumeMounts:
    - {name: sockets, mountPath: /run/sidecar}
volumes:
  - {name: sockets, emptyDir: {}}
service:
  enabled: true
serviceAccount:
  annotations: {role: payouts}
  automountToken: true
podLabels: {team: payments}
podAnnotations: {note: "007"}
podSecurityContext: {runAsUser: 1000680000}
imagePullSecrets:
  - name: registry
nodeSelector: {pool: general}
tolerations:
  - {key: spot, operator: Exists}
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference:
          matchExpressions: [{key: disk, operator: Exists}]
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
priorityClassName: payments
alerts:
  enabled: true
  labels: {release: prometheus}
dashboard:
  enabled: true
