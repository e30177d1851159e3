# One of the objects of aws.volumes, for a cluster that is spared the time that the cloud controller takes.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
  labels: {app.kubernetes.io/managed-by: kubetier}
provisioner: ebs.csi.aws.com
