# A cluster of three, with logins and TLS, for Kubernetes 1.30 or later. It needs the namespace
# fanlog, the secrets fanlog-tls and fanlog-admin, and your image. docs/deploy.md has the steps.

# Clients connect here, and reach a node that is ready.
apiVersion: v1
kind: Service
metadata:
  name: fanlog
  namespace: fanlog
  labels: {app.kubernetes.io/name: fanlog}
spec:
  selector: {app.kubernetes.io/name: fanlog}
  ports:
    - {name: https, port: 8080}
    - {name: resp, port: 9001}
    - {name: mqtt, port: 1883}
    - {name: kafka, port: 9092}
    - {name: amqp, port: 5672}
---
# This gives each node its DNS name.
apiVersion: v1
kind: Service
metadata:
  name: fanlog-nodes
  namespace: fanlog
  labels: {app.kubernetes.io/name: fanlog}
spec:
  clusterIP: None
  # Nodes become ready only after they have found each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: fanlog}
  ports:
    - {name: raft, port: 7000}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fanlog
  namespace: fanlog
  labels: {app.kubernetes.io/name: fanlog}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: fanlog}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fanlog
  namespace: fanlog
  labels: {app.kubernetes.io/name: fanlog}
spec:
  serviceName: fanlog-nodes
  # Changing this number does not change the cluster's members.
  replicas: 3
  # No node is ready alone, so all start at once. An update still replaces one at a time.
  podManagementPolicy: Parallel
  # DNS may give a replaced pod's old address for this long.
  minReadySeconds: 30
  selector:
    matchLabels: {app.kubernetes.io/name: fanlog}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fanlog}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: fanlog}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: fanlog}
      containers:
        - name: fanlog
          image: registry.example.com/fanlog:VERSION
          env:
            - name: FANLOG_NODE
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: FANLOG_PEERS
              value: "fanlog-0=fanlog-0.fanlog-nodes.fanlog.svc:7000,\
                fanlog-1=fanlog-1.fanlog-nodes.fanlog.svc:7000,\
                fanlog-2=fanlog-2.fanlog-nodes.fanlog.svc:7000"
            - name: FANLOG_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: {name: fanlog-admin, key: FANLOG_ADMIN_PASSWORD}
            - {name: FANLOG_RAFT, value: "7000"}
            - {name: FANLOG_RAFT_CERT, value: /etc/fanlog/tls/raft.pem}
            - {name: FANLOG_RAFT_KEY, value: /etc/fanlog/tls/raft.key}
            - {name: FANLOG_RAFT_CA, value: /etc/fanlog/tls/raft-ca.pem}
            - {name: FANLOG_TLS_CERT, value: /etc/fanlog/tls/tls.pem}
            - {name: FANLOG_TLS_KEY, value: /etc/fanlog/tls/tls.key}
            - {name: FANLOG_AMQP, value: "5672"}
            - {name: FANLOG_KAFKA_ADVERTISE, value: "$(FANLOG_NODE).fanlog-nodes.fanlog.svc:9092"}
            # For commands that are run with kubectl exec.
            - {name: FANLOG_SERVER, value: "https://localhost:8080"}
            - {name: FANLOG_CA, value: /etc/fanlog/tls/tls-ca.pem}
          ports:
            - {name: https, containerPort: 8080}
            - {name: resp, containerPort: 9001}
            - {name: mqtt, containerPort: 1883}
            - {name: kafka, containerPort: 9092}
            - {name: amqp, containerPort: 5672}
            - {name: raft, containerPort: 7000}
          # A start after a crash replays the journal, and is given half an hour.
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Three failures outlast an election, during which no node is ready.
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
          lifecycle:
            # The service stops sending new clients before the node stops taking them.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /etc/fanlog/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: fanlog-tls, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
