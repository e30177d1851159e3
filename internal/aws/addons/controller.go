package addons

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// ControllerName names the cloud controller's DaemonSet and service account.
const ControllerName = "aws-cloud-controller-manager"

func cloudController(image string) []manifest {
	// The CNI carries pod traffic, so the VPC needs no routes. The controller reads the cluster's ID from its machine's tag.
	manager := container("manager", image, "--cloud-provider=aws", "--configure-cloud-routes=false")
	manager.LivenessProbe = &corev1.Probe{
		ProbeHandler: corev1.ProbeHandler{
			HTTPGet: &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Port: intstr.FromInt32(10258), Path: "/healthz"},
		},
		InitialDelaySeconds: 30, TimeoutSeconds: 15, FailureThreshold: 8,
	}
	return slices.Concat(
		serviceAccount(ControllerName,
			rule(corev1.GroupName, "nodes", "get list watch update patch delete"),
			rule(corev1.GroupName, "services", "get list watch update patch"),
			rule(corev1.GroupName, "nodes/status services/status", "update patch"),
			rule(corev1.GroupName, "events", "create update patch"),
			// The controller authenticates and authorizes the clients that scrape its metrics.
			rule("authentication.k8s.io", "tokenreviews", "create"),
			rule("authorization.k8s.io", "subjectaccessreviews", "create")),
		leaderElection(ControllerName),
		[]manifest{
			roleBinding(roleName(ControllerName)+":authentication", ControllerName, "extension-apiserver-authentication-reader"),
			controlPlaneDaemonSet(ControllerName, corev1.PodSpec{Containers: []corev1.Container{manager}}),
		})
}
