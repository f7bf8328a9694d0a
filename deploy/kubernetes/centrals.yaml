# What members join: a record for each central, ready or not, since none is ready before it has joined.
apiVersion: v1
kind: Service
metadata:
  name: harrier-centrals
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: central}
  ports:
    - {name: https, port: 7420}
---
# What clients call.
apiVersion: v1
kind: Service
metadata:
  name: harrier
spec:
  selector: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: central}
  ports:
    - {name: https, port: 7420}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: harrier-central
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: central}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: harrier-central
spec:
  replicas: 3 # as --central-peers
  serviceName: harrier-centrals
  podManagementPolicy: Parallel
  minReadySeconds: 10 # for a restarted central to catch up, before the next one stops
  selector:
    matchLabels: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: central}
  template:
    metadata:
      labels: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: central}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set HARRIER_* variables
      terminationGracePeriodSeconds: 600 # for --drain-timeout, and for another scheduler to copy the store
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        runAsGroup: 7420
        fsGroup: 7420
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: central}
      containers:
        - name: scheduler
          image: harrier
          args:
            - scheduler
            - --name=$(POD_NAME)
            - --listen=:7420 # on loopback too, which kubectl port-forward dials
            - --advertise=$(POD_IP)
            - --join=harrier-centrals:7420
            - --tls-dir=/etc/harrier/tls
            - --central
            - --central-peers=3
            - --data-dir=/var/lib/harrier/journal # the store is in it too, and may take half of the volume
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          ports:
            - {name: https, containerPort: 7420}
            - {name: gossip-tcp, containerPort: 7421}
            - {name: gossip-udp, containerPort: 7421, protocol: UDP}
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /etc/harrier/tls, readOnly: true}
            - {name: data, mountPath: /var/lib/harrier}
      volumes:
        - name: tls
          secret: {secretName: harrier-tls, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
