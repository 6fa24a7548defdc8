# One agent on each node. Push the image to your registry and name it below.
apiVersion: v1
kind: Namespace
metadata:
  name: cachelens
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cachelens
  namespace: cachelens
data:
  cachelens.toml: |
    listen = ":9742"

    [log]
    format = "json"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cachelens
  namespace: cachelens
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cachelens
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cachelens
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: cachelens
          image: registry.example.com/cachelens:0.1.0
          args: [serve, --config, /etc/cachelens/cachelens.toml]
          ports:
            - name: metrics
              containerPort: 9742
          readinessProbe:
            httpGet: { path: /healthz, port: metrics }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 20m, memory: 64Mi }
            limits: { memory: 512Mi }
          securityContext:
            readOnlyRootFilesystem: true
            # Nothing less shows a pod the node's cgroups. The agent drops what it doesn't need as it starts.
            privileged: true
          volumeMounts:
            - { name: config, mountPath: /etc/cachelens, readOnly: true }
      volumes:
        - name: config
          configMap: { name: cachelens }
