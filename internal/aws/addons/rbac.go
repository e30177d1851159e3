package addons

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// rule allows verbs on resources of an API group. Resources and verbs are separated by spaces.
func rule(group, resources, verbs string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
}

func roleName(account string) string { return "kubetier:" + account }

func subjects(account string) []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account, Namespace: namespace}}
}

// serviceAccount returns a service account, and a role and a binding that grant it the rules in the whole cluster.
func serviceAccount(name string, rules ...rbacv1.PolicyRule) []manifest {
	role := roleName(name)
	return []manifest{
		&corev1.ServiceAccount{TypeMeta: typeMeta(corev1.SchemeGroupVersion, "ServiceAccount"), ObjectMeta: namespaced(name)},
		&rbacv1.ClusterRole{TypeMeta: typeMeta(rbacv1.SchemeGroupVersion, "ClusterRole"), ObjectMeta: clusterScoped(role), Rules: rules},
		&rbacv1.ClusterRoleBinding{
			TypeMeta:   typeMeta(rbacv1.SchemeGroupVersion, "ClusterRoleBinding"),
			ObjectMeta: clusterScoped(role),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
			Subjects:   subjects(name),
		},
	}
}

func roleBinding(name, account, role string) manifest {
	return &rbacv1.RoleBinding{
		TypeMeta:   typeMeta(rbacv1.SchemeGroupVersion, "RoleBinding"),
		ObjectMeta: namespaced(name),
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role},
		Subjects:   subjects(account),
	}
}

// leaderElection returns a role and a binding that let a service account's pods elect a leader.
func leaderElection(account string) []manifest {
	role := roleName(account)
	return []manifest{
		&rbacv1.Role{
			TypeMeta:   typeMeta(rbacv1.SchemeGroupVersion, "Role"),
			ObjectMeta: namespaced(role),
			Rules:      []rbacv1.PolicyRule{rule("coordination.k8s.io", "leases", "get list watch create update")},
		},
		roleBinding(role, account, role),
	}
}
