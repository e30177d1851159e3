#!/usr/bin/env bash
# Shows that the cluster in $KUBECONFIG works: its system pods are Ready, and a pod reaches one on another worker.
set -euo pipefail
manifest=$(dirname "$0")/hello.yaml
kubectl delete --ignore-not-found -f "$manifest"
kubectl create -f "$manifest"
kubectl -n kube-system rollout status --timeout=5m daemonsets,deployments
kubectl -n kube-system wait --timeout=5m --for=condition=Ready pods --all >/dev/null
kubectl wait --timeout=5m --for=jsonpath='{.status.phase}'=Succeeded pod/hello-client >/dev/null
kubectl get pods --all-namespaces -o wide
kubectl logs hello-client
