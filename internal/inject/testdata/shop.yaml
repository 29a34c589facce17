# The payouts service, as a team keeps it in git.
apiVersion: v1
kind: ConfigMap
metadata: {name: payouts}
data:
  verbose: "on"
  umask:   '010'
  banner: >
    Folded text
    stays folded.
--- # the app
apiVersion: apps/v1
kind: Deployment
metadata:
  name: payouts
  namespace: shop
  annotations: &notes
    owner: payments   # who is on call
spec:
  replicas: 2
  selector:
    matchLabels: &labels {app: payouts}

  template:
    metadata:
      labels: *labels
      annotations: *notes
    spec:
      terminationGracePeriodSeconds: 45 # a payout may take 40 s
      containers:
        # The app itself.
        - name: payouts
          image: registry.example.com/payouts:1.4
          args: [--mode, "on", '010']
          ports:
            - containerPort: 8080

      volumes:
        - name: keys
          secret: {secretName: keys, defaultMode: 0440}
        # - name: scratch
        #   emptyDir: {}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: shop}
spec:
  template:
    spec:
      containers: [{name: postgres, image: "postgres:17"}]
