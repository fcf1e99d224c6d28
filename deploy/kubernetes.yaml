# A failover group of two. See docs/operations.md, which also says how to make the Secret "dbnotify".
apiVersion: v1
kind: ConfigMap
metadata:
  name: dbnotify
data:
  dbnotifyconnections.json: |
    {
      "failoverGroup": "shop",
      "serverName": "shop",
      "journal": { "maxBytes": 536870912 },
      "databases": [{ "databaseName": "shop", "type": "postgres", "url": "${DATABASE_URL}" }],
      "brokers": [{ "brokerConnectionName": "main", "url": "${MQTT_URL}" }]
    }
  orders.json: |
    {
      "databaseName": "shop",
      "tableName": "orders",
      "publishMqttMessages": [{ "brokerConnectionName": "main", "topic": "shop/orders", "recordFormat": "row" }]
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dbnotify
spec:
  replicas: 2
  # With one pod to a node, a third might find no room.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: dbnotify }
  template:
    metadata:
      labels: { app.kubernetes.io/name: dbnotify }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: dbnotify }
      containers:
        - name: dbnotify
          # Build it from deploy/Dockerfile, and push it to your own registry.
          image: registry.example.com/dbnotify:0.1.0
          args: [run, --config, /etc/dbnotify, --state, /var/lib/dbnotify/state, --http, "0.0.0.0:8383"]
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: dbnotify, key: DATABASE_URL }
            - name: MQTT_URL
              valueFrom:
                secretKeyRef: { name: dbnotify, key: MQTT_URL }
            - name: DBNOTIFY_HTTP_TOKEN
              valueFrom:
                secretKeyRef: { name: dbnotify, key: DBNOTIFY_HTTP_TOKEN }
          ports:
            - { name: http, containerPort: 8383 }
          # /healthz also fails while a database or a broker is down, which a restart does not mend.
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 256Mi, ephemeral-storage: 1Gi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/dbnotify, readOnly: true }
            - { name: state, mountPath: /var/lib/dbnotify }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap:
            name: dbnotify
            items:
              - { key: dbnotifyconnections.json, path: dbnotifyconnections.json }
              - { key: orders.json, path: dbnotify/orders.json }
        # In a group the state folder is only a cache.
        - name: state
          emptyDir: {}
        - name: tmp
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: dbnotify
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: dbnotify }
