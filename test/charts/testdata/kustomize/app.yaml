apiVersion: apps/v1
kind: Deployment
metadata:
  name: payouts
spec:
  selector:
    matchLabels: {app: payouts}
  template:
    metadata:
      labels: {app: payouts}
    spec:
      containers:
        - name: payouts
          image: payouts:1.0
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
