// Talos Kubernetes clusters on AWS, with etcd on dedicated machines or on the control plane.
package kubetier
