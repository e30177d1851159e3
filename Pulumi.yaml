name: kubetier-example
description: Talos Kubernetes on AWS, with etcd on machines of its own
runtime: go
main: cmd/example
