# Serves metrics for every Node.js process on each machine. Untested on a cluster.
# Build the image from the Dockerfile, push it to your registry, and name it below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: looplat
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: looplat
  template:
    metadata:
      labels:
        app.kubernetes.io/name: looplat
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9477"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      containers:
        - name: looplat
          image: looplat:0.1.0
          args: [serve, --name, node, --listen, "0.0.0.0:9477", --record-on, 1s]
          ports:
            - { name: metrics, containerPort: 9477 }
          readinessProbe:
            httpGet: { path: /metrics, port: metrics }
          resources:
            requests: { cpu: 20m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            readOnlyRootFilesystem: true
            appArmorProfile: { type: Unconfined }
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SETUID, SETGID, CHECKPOINT_RESTORE, SYS_ADMIN]
          volumeMounts:
            - { name: recordings, mountPath: /var/lib/looplat }
      volumes:
        - name: recordings
          emptyDir: { sizeLimit: 128Mi }
