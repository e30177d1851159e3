apiVersion: v1
clusters:
    - cluster:
        certificate-authority-data: Y2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EKY2EK
        server: https://api.example.com:6443
      name: demo
contexts:
    - context:
        cluster: demo
        user: admin@demo
      name: admin@demo
current-context: admin@demo
kind: Config
users:
    - name: admin@demo
      user:
        client-certificate-data: Y2VydAo=
        client-key-data: a2V5Cg==
