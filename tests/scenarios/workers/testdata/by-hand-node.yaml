# The Node of a worker that was joined by hand, and whose machine is not in EC2.
apiVersion: v1
kind: Node
metadata:
  name: by-hand
status:
  addresses: [{type: InternalIP, address: 10.0.255.1}]
