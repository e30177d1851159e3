# A Node that the stack did not make, although it has the labels of one that it did.
apiVersion: v1
kind: Node
metadata:
  name: by-hand
  labels: {kubetier/group: general, kubetier/node: a}
spec:
  unschedulable: true
