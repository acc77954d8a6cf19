# Workers keep nothing that Kafka does not have, so this is a Deployment without volumes to keep.
# First make the Secret `flowgauge`, as docs/deployment.md describes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flowgauge
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: flowgauge }
  template:
    metadata:
      labels: { app.kubernetes.io/name: flowgauge }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be FLOWGAUGE_* variables
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: kernels # a copy, in which another processor can compile its own
          image: flowgauge:0.1.0
          command: [cp, -r, /kernels/., /writable]
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: kernels, mountPath: /writable }
      containers:
        - name: worker
          image: flowgauge:0.1.0
          args: [serve, --listen, "0.0.0.0:8470", --config, /settings/flowgauge.toml]
          env:
            - name: FLOWGAUGE_KAFKA__BOOTSTRAP
              valueFrom:
                secretKeyRef: { name: flowgauge, key: bootstrap }
          ports:
            - { name: http, containerPort: 8470 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 4Gi }
          securityContext: *confined
          volumeMounts:
            - { name: settings, mountPath: /settings, readOnly: true }
            - { name: kernels, mountPath: /kernels }
            - { name: state, mountPath: /state }
            - { name: temporary, mountPath: /tmp }
      volumes:
        - name: settings
          secret: { secretName: flowgauge, defaultMode: 0440 }
        - { name: kernels, emptyDir: {} }
        - { name: state, emptyDir: { sizeLimit: 20Gi } }
        - { name: temporary, emptyDir: { sizeLimit: 2Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: flowgauge
spec:
  selector: { app.kubernetes.io/name: flowgauge }
  ports:
    - { name: http, port: 8470, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: flowgauge
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: flowgauge }
