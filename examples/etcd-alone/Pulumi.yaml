name: kubetier-etcd-alone
description: An etcd cluster for any client, with no Kubernetes.
runtime:
  name: python
  options:
    virtualenv: venv
