apiVersion: v1
kind: Event
metadata: {name: core, namespace: default}
involvedObject: {kind: Secret, name: kept, namespace: default}
---
apiVersion: events.k8s.io/v1
kind: Event
metadata: {name: grouped, namespace: default}
regarding: {kind: Secret, name: kept, namespace: default}
eventTime: "2026-01-01T00:00:00.000000Z"
type: Normal
reason: Checked
action: Check
reportingController: example.test/scenario
reportingInstance: scenario
