package awsaddons

import "slices"

// ControllerName names the cloud controller's DaemonSet and service account.
const ControllerName = "aws-cloud-controller-manager"

func cloudController(image string) []Object {
	// The CNI carries pod traffic, so the VPC needs no routes. The cluster's ID comes from the machine's own tag.
	manager := container("manager", image, "--cloud-provider=aws", "--configure-cloud-routes=false")
	manager["livenessProbe"] = Object{
		"httpGet":             Object{"scheme": "HTTPS", "port": 10258, "path": "/healthz"},
		"initialDelaySeconds": 30, "timeoutSeconds": 15, "failureThreshold": 8,
	}
	return slices.Concat(
		account(ControllerName,
			may("", "nodes", "get list watch update patch delete"),
			may("", "services", "get list watch update patch"),
			may("", "nodes/status services/status", "update patch"),
			may("", "events", "create update patch"),
			// For those who scrape its metrics.
			may("authentication.k8s.io", "tokenreviews", "create"),
			may("authorization.k8s.io", "subjectaccessreviews", "create")),
		election(ControllerName),
		[]Object{
			namespaced(rbac+"/v1", "RoleBinding", "kubetier:"+ControllerName+":authentication",
				binding(ControllerName, "Role", "extension-apiserver-authentication-reader")),
			controller(ControllerName, Object{"containers": []Object{manager}}),
		})
}
