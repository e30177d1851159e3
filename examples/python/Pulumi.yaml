name: kubetier-python
description: A cluster with an etcd tier, and one machine of each tier per zone.
runtime:
  name: python
  options:
    virtualenv: venv
