apiVersion: apps/v1
kind: Deployment
metadata:
  name: harrier-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: harrier, app.kubernetes.io/component: worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set HARRIER_* variables
      terminationGracePeriodSeconds: 40 # above --drain-timeout
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        runAsGroup: 7420
        fsGroup: 7420
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: harrier # tasks run in this image, so it needs their programs
          args:
            - worker
            - --name=$(POD_NAME)
            - --listen=:7420 # on loopback too, which kubectl port-forward dials
            - --advertise=$(POD_IP)
            - --join=harrier-centrals:7420
            - --tls-dir=/etc/harrier/tls
            - --store-dir=/var/tmp/store
            - --slots=$(CPUS)
            - --resource=cpu=$(MILLICPUS)e-3
            - --resource=memory=$(MEMORY)
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: CPUS, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
            - {name: MILLICPUS, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}
            - {name: MEMORY, valueFrom: {resourceFieldRef: {resource: requests.memory}}}
          # The worker offers its tasks what the pod requests. There is no memory limit, since under cgroup v2 one task
          # that passed it would have the whole container killed. Set one if your kubelets have singleProcessOOMKill.
          resources:
            requests: {cpu: 2, memory: 2Gi}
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
            - {name: home, mountPath: /home/harrier}
            - {name: tmp, mountPath: /tmp}
            - {name: var-tmp, mountPath: /var/tmp}
      volumes:
        - name: tls
          secret: {secretName: harrier-tls, defaultMode: 0440}
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: var-tmp, emptyDir: {}} # output on its way to a scheduler
