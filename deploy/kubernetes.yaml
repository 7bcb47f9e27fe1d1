# One Tarn, with its state on a volume and its lake in a bucket. docs/deploying.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tarn
data:
  tarn.yaml: |
    lake:
      storage: ${LAKE_URL}
    serve:
      http: 0.0.0.0:8181
      sql: 0.0.0.0:5439
      url: https://tarn:8181
      tls: {certificate: /etc/tarn/tls/tls.crt, key: /etc/tarn/tls/tls.key}
    connections:
      shop:
        type: postgres
        url: ${SHOP_URL}
---
apiVersion: v1
kind: Service
metadata:
  name: tarn
spec:
  selector: {app: tarn}
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 8181}
    - {name: sql, port: 5439}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tarn
spec:
  serviceName: tarn
  replicas: 1  # More need `lake.state` on PostgreSQL.
  selector:
    matchLabels: {app: tarn}
  template:
    metadata:
      labels: {app: tarn}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        # Or each start would open the state database to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tarn
          image: tarn
          imagePullPolicy: IfNotPresent
          args: [serve, --log-format, json]
          envFrom:
            - secretRef: {name: tarn}
          ports:
            - {name: http, containerPort: 8181}
            - {name: sql, containerPort: 5439}
          readinessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tarn}
            - {name: project, mountPath: /var/lib/tarn/tarn.yaml, subPath: tarn.yaml}
            - {name: tls, mountPath: /etc/tarn/tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: project
          configMap: {name: tarn}
        - name: tls
          secret: {secretName: tarn-tls, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
