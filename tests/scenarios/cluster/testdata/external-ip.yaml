apiVersion: v1
kind: Service
metadata: {name: external, namespace: default}
spec:
  ports: [{port: 80}]
  externalIPs: [192.0.2.1]
