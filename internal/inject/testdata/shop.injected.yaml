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
      annotations:
        owner: payments
        kafka-sidecar/settings: |-
          brokers: kafka.streaming.svc:9093
          filter: '!tombstone'
          group: payouts
          kafka-property:
            sasl.mechanism: SCRAM-SHA-512
            sasl.username: payouts
            security.protocol: SASL_SSL
          on-fatal: hold
          sasl-password-file: /etc/sidecar/secrets/kafka-login/password
          topic:
          - refunds
          - "007"
          webhook: http://127.0.0.1:8080/refunds
    spec:
      terminationGracePeriodSeconds: 81 # a payout may take 40 s
      containers:
        # The app itself.
        - name: payouts
          image: registry.example.com/payouts:1.4
          args: [--mode, "on", '010']
          ports:
            - containerPort: 8080
          lifecycle:
            preStop:
              httpGet:
                path: /drained
                port: 7072

      volumes:
        - name: keys
          secret: {secretName: keys, defaultMode: 0440}
        - name: sidecar-settings
          downwardAPI:
            items:
              - fieldRef:
                  fieldPath: metadata.annotations['kafka-sidecar/settings']
                path: sidecar.yaml
        - name: sidecar-secret-0
          secret:
            secretName: kafka-login
      initContainers:
        - name: kafka-sidecar
          image: registry.example.com/kafka-sidecar:v2
          args:
            - run
          env:
            - name: SIDECAR_CONFIG
              value: /etc/sidecar/settings/sidecar.yaml
            - name: SIDECAR_HEALTH_LISTEN
              value: :7072
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: OTEL_SERVICE_NAME
              value: payouts
          imagePullPolicy: IfNotPresent
          lifecycle:
            preStop:
              exec:
                command:
                  - /usr/local/bin/sidecar
                  - drain
          livenessProbe:
            failureThreshold: 6
            httpGet:
              path: /livez
              port: sidecar-health
            periodSeconds: 10
            timeoutSeconds: 5
          ports:
            - name: sidecar-health
              containerPort: 7072
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 256Mi
          restartPolicy: Always
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
            seccompProfile:
              type: RuntimeDefault
          startupProbe:
            failureThreshold: 120
            httpGet:
              path: /startupz
              port: sidecar-health
            periodSeconds: 1
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: sidecar-settings
              mountPath: /etc/sidecar/settings
              readOnly: true
            - name: sidecar-secret-0
              mountPath: /etc/sidecar/secrets/kafka-login
              readOnly: true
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
