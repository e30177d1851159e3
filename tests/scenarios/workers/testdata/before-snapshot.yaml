# The Node of a worker that was joined by hand, and whose machine is not in EC2.
apiVersion: v1
kind: Node
metadata:
  name: by-hand
status:
  addresses: [{type: InternalIP, address: 10.0.255.1}]
---
# A pod on the pod network of each worker.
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
      containers: [{name: web, image: busybox, command: [httpd, -f, -p, "8080"]}]
