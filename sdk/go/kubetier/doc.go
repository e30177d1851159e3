// Talos Kubernetes on AWS, with etcd on machines of its own if you want it.
package kubetier
