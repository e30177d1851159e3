apiVersion: v1
kind: ConfigMap
metadata: {name: in-the-tier, namespace: default}
data: {value: a plain value}
---
apiVersion: v1
kind: Secret
metadata: {name: in-the-tier, namespace: default}
stringData: {value: a secret value}
---
apiVersion: example.test/v1
kind: Widget
metadata: {name: in-the-tier, namespace: default}
value: a custom value
