# A web server, and a client on another node that fetches its page by the Service's name.
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  selector: {app: hello}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: v1
kind: Pod
metadata: {name: hello, labels: {app: hello, example: hello}}
spec:
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: server
      image: busybox
      command: [sh, -c, 'echo "Hello from $NODE" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
      env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Pod
metadata: {name: hello-client, labels: {example: hello}}
spec:
  restartPolicy: Never
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: hello}}}
  securityContext: {runAsNonRoot: true, runAsUser: 65534, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: client
      image: busybox
      command: [sh, -c, 'until page=$(timeout 5 wget -qO- http://hello 2>/dev/null); do sleep 1; done; echo "$NODE fetched: $page"']
      env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
