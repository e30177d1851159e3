// Package controlplane renders what Talos makes of a control-plane config: the three static pods, their files
// and the bootstrap manifests. Source files named here are in internal/app/machined/pkg/controllers/k8s.
package controlplane

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/k8s"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/container"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/spec"
)

const (
	apiSecrets       = constants.KubernetesAPIServerSecretsDir + "/"
	apiConfig        = constants.KubernetesAPIServerConfigDir + "/"
	managerSecrets   = constants.KubernetesControllerManagerSecretsDir + "/"
	schedulerSecrets = constants.KubernetesSchedulerSecretsDir + "/"
	schedulerConfig  = constants.KubernetesSchedulerConfigDir + "/"

	localEtcd    = "https://127.0.0.1:2379"
	cipherSuites = "TLS_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256," +
		"TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256," +
		"TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"
)

// APIServerArgs returns kube-apiserver's flags (manageAPIServer in control_plane_static_pod.go).
func APIServerArgs(m spec.Machine) (spec.Args, error) {
	cluster := m.Cluster()
	args := spec.Args{
		"etcd-servers": localEtcd, "etcd-cafile": apiSecrets + "etcd-client-ca.crt",
		"etcd-certfile": apiSecrets + "etcd-client.crt", "etcd-keyfile": apiSecrets + "etcd-client.key",
		"client-ca-file": apiSecrets + "ca.crt", "requestheader-client-ca-file": apiSecrets + "aggregator-ca.crt",
		"proxy-client-cert-file": apiSecrets + "front-proxy-client.crt", "proxy-client-key-file": apiSecrets + "front-proxy-client.key",
		"kubelet-client-certificate": apiSecrets + "apiserver-kubelet-client.crt", "kubelet-client-key": apiSecrets + "apiserver-kubelet-client.key",
		"service-account-key-file": apiSecrets + "service-account.pub", "service-account-signing-key-file": apiSecrets + "service-account.key",
		"tls-cert-file": apiSecrets + "apiserver.crt", "tls-private-key-file": apiSecrets + "apiserver.key",
		"encryption-provider-config": apiSecrets + "encryptionconfig.yaml", "authorization-config": apiConfig + "authorization-config.yaml",
	}
	policy := spec.Policy{
		Denied:   slices.Collect(maps.Keys(args)),
		Additive: []string{"enable-admission-plugins", "feature-gates", "authorization-mode", "tls-cipher-suites"},
	}
	maps.Copy(args, spec.Args{
		"bind-address": "0.0.0.0", "secure-port": strconv.Itoa(cluster.LocalAPIServerPort()),
		"tls-min-version": "VersionTLS12", "tls-cipher-suites": cipherSuites,
		"allow-privileged": "true", "anonymous-auth": "false", "enable-bootstrap-token-auth": "true", "profiling": "false",
		"api-audiences": cluster.Endpoint().String(), "service-account-issuer": cluster.Endpoint().String(),
		"enable-admission-plugins": "NodeRestriction", "admission-control-config-file": apiConfig + "admission-control-config.yaml",
		"requestheader-allowed-names": "front-proxy-client", "requestheader-extra-headers-prefix": "X-Remote-Extra-",
		"requestheader-group-headers": "X-Remote-Group", "requestheader-username-headers": "X-Remote-User",
		"audit-policy-file": apiConfig + "auditpolicy.yaml", "audit-log-path": constants.KubernetesAuditLogDir + "/kube-apiserver.log",
		"audit-log-maxage": "30", "audit-log-maxbackup": "10", "audit-log-maxsize": "100",
		"service-cluster-ip-range":        strings.Join(cluster.Network().ServiceCIDRs(), ","),
		"kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
	})
	if !m.Machine().Kubelet().SkipNodeRegistration() {
		args["advertise-address"] = "$(POD_IP)"
	}
	setCloudProvider(m, args, cluster.APIServer().Image())
	for flag := range cluster.APIServer().ExtraArgs() {
		if flag == "authorization-mode" || strings.HasPrefix(flag, "authorization-webhook-") {
			delete(args, "authorization-config")
			args["authorization-mode"] = "Node,RBAC"
		}
	}
	return args, args.Merge(cluster.APIServer().ExtraArgs(), policy)
}

// ControllerManagerArgs returns kube-controller-manager's flags (manageControllerManager).
func ControllerManagerArgs(m spec.Machine) (spec.Args, error) {
	cluster := m.Cluster()
	args := spec.Args{
		"cluster-signing-cert-file": managerSecrets + "ca.crt", "cluster-signing-key-file": managerSecrets + "ca.key",
		"authentication-kubeconfig": managerSecrets + "kubeconfig", "authorization-kubeconfig": managerSecrets + "kubeconfig",
		"root-ca-file": managerSecrets + "ca.crt", "service-account-private-key-file": managerSecrets + "service-account.key",
	}
	policy := spec.Policy{Denied: slices.Collect(maps.Keys(args)), Additive: []string{"service-cluster-ip-range", "controllers"}}
	maps.Copy(args, spec.Args{
		"use-service-account-credentials": "true", "kubeconfig": managerSecrets + "kubeconfig", "controllers": "*,tokencleaner",
		"allocate-node-cidrs": "true", "configure-cloud-routes": "false", "cluster-cidr": strings.Join(cluster.Network().PodCIDRs(), ","),
		"service-cluster-ip-range": strings.Join(cluster.Network().ServiceCIDRs(), ","),
		"bind-address":             "127.0.0.1", "leader-elect": "true", "profiling": "false", "tls-min-version": "VersionTLS13",
	})
	setCloudProvider(m, args, cluster.ControllerManager().Image())
	return args, args.Merge(cluster.ControllerManager().ExtraArgs(), policy)
}

// SchedulerArgs returns kube-scheduler's flags (manageScheduler).
func SchedulerArgs(m spec.Machine) (spec.Args, error) {
	args := spec.Args{
		"config": schedulerConfig + "scheduler-config.yaml", "authentication-tolerate-lookup-failure": "false",
		"authentication-kubeconfig": schedulerSecrets + "kubeconfig", "authorization-kubeconfig": schedulerSecrets + "kubeconfig",
		"bind-address": "127.0.0.1", "leader-elect": "true", "profiling": "false", "tls-min-version": "VersionTLS13",
	}
	return args, args.Merge(m.Cluster().Scheduler().ExtraArgs(), spec.Policy{
		Denied: []string{"kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig", "config"},
	})
}

func setCloudProvider(m spec.Machine, args spec.Args, image string) {
	_, tag := container.Reference(image)
	if v, err := version.ParseGeneric(tag); err == nil && v.Minor() < 33 && m.Cluster().ExternalCloudProvider().Enabled() {
		args["cloud-provider"] = "external"
	}
}

// component is what the config says about each of the three programs.
type component interface {
	Image() string
	ExtraVolumes() []config.VolumeMount
	Env() config.Env
}

// Pods returns the control plane's static pods by name. A refused flag leaves none, as Talos's controller stops at it.
func Pods(m spec.Machine) (map[string]*corev1.Pod, error) {
	apiArgs, apiErr := APIServerArgs(m)
	managerArgs, managerErr := ControllerManagerArgs(m)
	schedulerArgs, schedulerErr := SchedulerArgs(m)
	if err := errors.Join(apiErr, managerErr, schedulerErr); err != nil {
		return nil, err
	}
	api := pod(k8s.APIServerID, m.Cluster().APIServer(), apiArgs, constants.KubernetesAPIServerRunUser)
	mount(api, "secrets", apiSecrets, apiSecrets, true)
	mount(api, "config", apiConfig, apiConfig, true)
	mount(api, "audit", constants.KubernetesAuditLogDir, constants.KubernetesAuditLogDir, false)
	pods := map[string]*corev1.Pod{api.Name: api}
	if !m.Machine().Controlplane().ControllerManager().Disabled() {
		manager := pod(k8s.ControllerManagerID, m.Cluster().ControllerManager(), managerArgs, constants.KubernetesControllerManagerRunUser)
		mount(manager, "secrets", managerSecrets, managerSecrets, true)
		manager.Spec.Containers[0].StartupProbe = startupProbe(10257)
		pods[manager.Name] = manager
	}
	if !m.Machine().Controlplane().Scheduler().Disabled() {
		scheduler := pod(k8s.SchedulerID, m.Cluster().Scheduler(), schedulerArgs, constants.KubernetesSchedulerRunUser)
		mount(scheduler, "secrets", schedulerSecrets, schedulerSecrets, true)
		mount(scheduler, "config", schedulerConfig, schedulerConfig, true)
		scheduler.Spec.Containers[0].StartupProbe = startupProbe(10259)
		pods[scheduler.Name] = scheduler
	}
	return pods, nil
}

func pod(name string, c component, args spec.Args, user int64) *corev1.Pod {
	env := []corev1.EnvVar{{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}}}
	for _, key := range slices.Sorted(maps.Keys(c.Env())) {
		env = append(env, corev1.EnvVar{Name: key, Value: strings.ReplaceAll(c.Env()[key], "$", "$$")})
	}
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: metav1.NamespaceSystem, Annotations: map[string]string{},
			Labels: map[string]string{"tier": "control-plane", "k8s-app": name, "component": name, "app.kubernetes.io/name": name},
		},
		Spec: corev1.PodSpec{
			HostNetwork: true, PriorityClassName: "system-cluster-critical",
			SecurityContext: &corev1.PodSecurityContext{RunAsUser: &user, RunAsGroup: &user},
			Containers:      []corev1.Container{{Name: name, Image: c.Image(), Command: args.Command("/usr/local/bin/" + name), Env: env}},
		},
	}
	for _, volume := range c.ExtraVolumes() {
		mount(p, volume.Name(), volume.HostPath(), volume.MountPath(), volume.ReadOnly())
	}
	return p
}

func mount(p *corev1.Pod, name, source, target string, readOnly bool) {
	p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: source}}})
	c := &p.Spec.Containers[0]
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: target, ReadOnly: readOnly})
}

// startupProbe allows longer than Talos's minute, for a busy host.
func startupProbe(port int32) *corev1.Probe {
	get := &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Host: "localhost", Port: intstr.FromInt32(port), Path: "/healthz"}
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: 5, FailureThreshold: 60}
}

func wrap(what string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}
