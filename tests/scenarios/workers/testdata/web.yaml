# A pod on the pod network of each worker. Its page is its own UID.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: dedicated, operator: Exists}]
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: busybox
          command: [sh, -c, 'echo "$POD" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}]
