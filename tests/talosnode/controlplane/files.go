package controlplane

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/pki"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

type object = kube.Object

// Files maps a path on the machine to its content.
type Files map[string][]byte

// Write stores each file so that only the program that it is for can read it.
func (f Files) Write(d *disk.Disk) error {
	var err error
	for name, content := range f {
		owner := constants.KubernetesAPIServerRunUser
		if strings.HasPrefix(name, managerSecrets) {
			owner = constants.KubernetesControllerManagerRunUser
		} else if strings.HasPrefix(name, schedulerSecrets) || strings.HasPrefix(name, schedulerConfig) {
			owner = constants.KubernetesSchedulerRunUser
		}
		err = errors.Join(err, d.Write(name, content, 0o400, owner))
	}
	return err
}

// secretsInput fingerprints what Talos keeps in its KubernetesRoot resource. A change restarts all three pods.
// The etcd CA is not part of it: a new one is written out, and restarts nothing.
func secretsInput(m spec.Machine) string {
	c := m.Cluster()
	return spec.Digest(c.Name(), c.Endpoint(), m.LocalEndpoint(), c.CertSANs(), c.Network().DNSDomain(), c.Network().ServiceCIDRs(),
		c.AggregatorCA(), c.IssuingCA(), c.AcceptedCAs(), c.ServiceAccount(),
		c.AESCBCEncryptionSecret(), c.SecretboxEncryptionSecret(), c.Token().ID(), c.Token().Secret())
}

// Secrets issues the certificates and kubeconfigs (render_secrets_static_pod.go).
func Secrets(m spec.Machine) (Files, error) {
	c := m.Cluster()
	if c.AggregatorCA() == nil || c.Etcd().CA() == nil || c.IssuingCA() == nil || c.ServiceAccount() == nil {
		return nil, errors.New("missing one of cluster.ca, cluster.aggregatorCA, cluster.etcd.ca and cluster.serviceAccount")
	}
	signer, err := c.ServiceAccount().GetKey()
	if err != nil {
		return nil, wrap("cluster.serviceAccount", err)
	}
	files := Files{
		apiSecrets + "ca.crt": pki.KubernetesCAs(m), apiSecrets + "etcd-client-ca.crt": c.Etcd().CA().Crt,
		apiSecrets + "aggregator-ca.crt":   c.AggregatorCA().Crt,
		apiSecrets + "service-account.pub": signer.GetPublicKeyPEM(), apiSecrets + "service-account.key": signer.GetPrivateKeyPEM(),
		managerSecrets + "ca.crt": c.IssuingCA().Crt, managerSecrets + "ca.key": c.IssuingCA().Key,
		managerSecrets + "service-account.key": signer.GetPrivateKeyPEM(),
	}
	names, problems := pki.APIServerNames(m)
	issue := func(file string, ca *pki.Pair, request pki.Request) {
		pair, err := pki.Issue(ca, request)
		if problems = errors.Join(problems, err); err == nil {
			files[apiSecrets+file+".crt"], files[apiSecrets+file+".key"] = pair.Crt, pair.Key
		}
	}
	issue("apiserver", c.IssuingCA(), pki.Request{CommonName: "kube-apiserver", Organization: "kube-master", Names: names, Server: true})
	issue("etcd-client", c.Etcd().CA(), pki.Request{CommonName: "kube-apiserver", Client: true})
	issue("front-proxy-client", c.AggregatorCA(), pki.Request{CommonName: "front-proxy-client", Client: true})
	issue("apiserver-kubelet-client", c.IssuingCA(), pki.Request{
		CommonName: constants.KubernetesAPIServerKubeletClientCommonName, Organization: constants.KubernetesAdminCertOrganization, Client: true,
	})
	for dir, user := range map[string]string{
		managerSecrets: constants.KubernetesControllerManagerOrganization, schedulerSecrets: constants.KubernetesSchedulerOrganization,
	} {
		files[dir+"kubeconfig"], err = pki.Kubeconfig(m, m.LocalEndpoint(), user, pki.Request{CommonName: user, Organization: user})
		problems = errors.Join(problems, err)
	}
	files[apiSecrets+"encryptionconfig.yaml"], err = yaml.Marshal(encryption(m))
	return files, errors.Join(problems, err)
}

// encryption follows internal/k8stemplates/apiserver.go.
func encryption(m spec.Machine) object {
	var providers []object
	if secret := m.Cluster().SecretboxEncryptionSecret(); secret != "" {
		providers = append(providers, object{"secretbox": object{"keys": []object{{"name": "key2", "secret": secret}}}})
	}
	if secret := m.Cluster().AESCBCEncryptionSecret(); secret != "" {
		providers = append(providers, object{"aescbc": object{"keys": []object{{"name": "key1", "secret": secret}}}})
	}
	providers = append(providers, object{"identity": object{}})
	return object{"apiVersion": "v1", "kind": "EncryptionConfig", "resources": []object{{"resources": []string{"secrets"}, "providers": providers}}}
}

// Configs renders the configuration files (render_config_static_pods.go).
func Configs(m spec.Machine) (Files, error) {
	api := m.Cluster().APIServer()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(api.AuditPolicy(), &auditv1.Policy{}, true); err != nil {
		return nil, wrap("error unmarshaling audit policy configuration", err)
	}
	plugins := []object{}
	for _, plugin := range api.AdmissionControl() {
		plugins = append(plugins, object{"name": plugin.Name(), "path": "", "configuration": plugin.Configuration()})
	}
	scheduler, connection := object{}, object{}
	maps.Copy(scheduler, m.Cluster().Scheduler().Config())
	if given, ok := scheduler["clientConnection"].(object); ok {
		maps.Copy(connection, given)
	}
	connection["kubeconfig"] = schedulerSecrets + "kubeconfig"
	maps.Copy(scheduler, object{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "clientConnection": connection})
	files := Files{}
	for name, content := range map[string]object{
		apiConfig + "admission-control-config.yaml": {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins},
		apiConfig + "authorization-config.yaml":     {"apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "AuthorizationConfiguration", "authorizers": authorizers(m)},
		apiConfig + "auditpolicy.yaml":              api.AuditPolicy(),
		schedulerConfig + "scheduler-config.yaml":   scheduler,
	} {
		var err error
		if files[name], err = yaml.Marshal(content); err != nil {
			return nil, wrap(name, err)
		}
	}
	return files, nil
}

// authorizers puts Node first and RBAC second, unless the user placed them (control_plane.go).
func authorizers(m spec.Machine) []object {
	var all []object
	for _, given := range m.Cluster().APIServer().AuthorizationConfig() {
		authorizer := object{"type": given.Type(), "name": given.Name()}
		if given.Webhook() != nil {
			authorizer["webhook"] = given.Webhook()
		}
		all = append(all, authorizer)
	}
	for i, kind := range []string{"Node", "RBAC"} {
		if !slices.ContainsFunc(all, func(authorizer object) bool { return authorizer["type"] == kind }) {
			all = slices.Insert(all, i, object{"type": kind, "name": strings.ToLower(kind)})
		}
	}
	return all
}
