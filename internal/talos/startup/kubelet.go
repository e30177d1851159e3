package startup

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/constants"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
)

// These checks follow controllers/k8s/kubelet_spec.go in Talos, and pkg/kubelet/apis/config/validation and
// cmd/kubelet/app in Kubernetes. The types in k8s.io/kubelet would link Kubernetes's logging and metrics, and would be
// those of one release, so known/talos.txt lists their fields.

// kubeletSettings are the kubelet's flags and its configuration file, whose fields the flags override.
type kubeletSettings struct {
	flags  flags
	config setting
}

// get returns the setting that counts, given its field and its flag.
func (k kubeletSettings) get(field, flag string) setting {
	return firstSet(k.flags.get(flag), k.config.at(field))
}

// pairs returns the entries of a setting that is a mapping in the file, and a list of pairs as a flag.
func (k kubeletSettings) pairs(field, flag, separator string) setting {
	if !k.flags.get(flag).isSet() {
		return k.config.at(field)
	}
	entries := map[string]any{}
	for _, pair := range k.flags.words(flag) {
		name, value, _ := strings.Cut(pair, separator)
		entries[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return setting{k.flags.get(flag).path, entries}
}

func checkKubelet(c *checker) {
	section := c.root.at("machine.kubelet")
	k := kubeletSettings{c.kubernetesFlags(section, "kubelet"), section.key("extraConfig")}
	if len(k.flags.values)+len(k.config.mapping()) == 0 {
		return
	}
	c.checkKubeletFields(k.config, "")
	for name, gate := range k.config.key("featureGates").entries() {
		c.checkGate(gate, name, gate.isTrue())
	}
	suites := k.get("tlsCipherSuites", "tls-cipher-suites")
	c.checkTLS(k.get("tlsMinVersion", "tls-min-version"), suites, suites.words())
	if s := k.flags.get("cloud-provider"); s.text() == "aws" {
		c.fail(s, noBuiltInProvider)
	}
	c.checkKubeletChoices(k)
	c.checkImageSettings(k)
	c.checkShutdownPeriods(k.config)
	c.checkReservations(k)
	c.checkEviction(k)
	c.checkNodeLabels(k.pairs("", "node-labels", "="))
	for _, taint := range k.flags.words("register-with-taints") {
		if _, effect, _ := strings.Cut(taint, ":"); !slices.Contains(constants.ValidEffects, effect) {
			c.fail(k.flags.get("register-with-taints"), "write each taint like key=value:NoSchedule, or use the taints input")
		}
	}
}

// fieldType is a type of field in known/talos.txt.
type fieldType struct {
	fits    func(any) bool
	example string
}

var fieldTypes = map[string]fieldType{
	"bool":     {fits[bool], "true or false, without quotes"},
	"int":      {fits[int64], "a whole number, without quotes"},
	"float":    {fits[float64], "a number, without quotes"},
	"string":   {fits[string], "a string, in quotes if it looks like a number"},
	"duration": {fits[metav1.Duration], "a length of time with a unit, such as 30s"},
	"object":   {fits[map[string]any], "an object"},
}

// checkKubeletFields finds what Talos cannot decode. It then starts no kubelet.
func (c *checker) checkKubeletFields(object setting, prefix string) {
	talos := talosRelease()
	fields := talos.sections[kubeletConfigSection]
	for name, s := range object.entries() {
		kind, found := fields[prefix+name]
		switch {
		case found && kind == "struct" && s.mapping() != nil:
			c.checkKubeletFields(s, prefix+name+".")
		case found:
			c.checkFieldType(s, strings.Replace(kind, "struct", "object", 1), slices.Contains(credentialFields, prefix+name))
		case c.target.Talos == "":
		case compat.TalosMinorIsAfter(c.target.Talos, talos.version):
			c.warn(s.unquoted(), "Talos %s, the newest release that kubetier can check against, knows no such field. Unless %s added it, %s",
				talos.version, compat.Bare(c.target.Talos), suggest(prefix+name, fields))
		default:
			c.fail(s.unquoted(), "Talos %s knows no such field of the kubelet's configuration; %s", compat.Bare(c.target.Talos), suggest(prefix+name, fields))
		}
	}
}

// credentialFields are the fields that may hold a password or a token.
var credentialFields = []string{"staticPodURL", "staticPodURLHeader"}

// checkFieldType checks a value and everything in it. If private is set, no finding quotes any of it.
func (c *checker) checkFieldType(s setting, kind string, private bool) {
	shown := s
	if private {
		shown = s.unquoted()
	}
	if item, isList := strings.CutPrefix(kind, "list:"); isList {
		if !fits[[]any](s.value) {
			c.fail(shown, "use a list")
		}
		for _, entry := range s.items() {
			c.checkFieldType(entry, item, private)
		}
	} else if item, isMap := strings.CutPrefix(kind, "map:"); isMap {
		c.checkFieldType(s, "object", private)
		for _, entry := range s.entries() {
			c.checkFieldType(entry, item, private)
		}
	} else if typ, ok := fieldTypes[kind]; ok && !typ.fits(s.value) {
		c.fail(shown, "use %s", typ.example)
	}
}

func (c *checker) checkKubeletChoices(k kubeletSettings) {
	c.oneOf(k.get("cpuManagerPolicy", "cpu-manager-policy"), "none", "static")
	c.oneOf(k.get("topologyManagerPolicy", "topology-manager-policy"), "none", "best-effort", "restricted", "single-numa-node")
	c.oneOf(k.get("topologyManagerScope", "topology-manager-scope"), "container", "pod")
	c.oneOf(k.get("hairpinMode", "hairpin-mode"), "promiscuous-bridge", "hairpin-veth", "none")
	c.oneOf(k.config.at("logging.format"), "text", "json")
	policy := k.get("memoryManagerPolicy", "memory-manager-policy")
	if c.oneOf(policy, "None", "Static"); policy.text() == "Static" && !k.get("reservedMemory", "reserved-memory").isSet() {
		c.fail(policy, "that policy needs reservedMemory; set that too")
	}
	hasSwapGate := k.config.at("featureGates.NodeSwap").isTrue() || k.flags.get("feature-gates").isSet() || k.config.at("featureGates.AllBeta").isTrue()
	if swap := k.config.at("memorySwap.swapBehavior"); c.minor() >= compat.NoUnlimitedSwap.Since() {
		c.oneOf(swap, "NoSwap", "LimitedSwap")
	} else if c.minor() > 0 && swap.text() != "" && !hasSwapGate {
		c.fail(swap, "Kubernetes 1.%d needs a gate for it; set featureGates.NodeSwap to true", c.minor())
	}
	for _, pair := range [][2]string{
		{"maxPods", "max-pods"}, {"podsPerCore", "pods-per-core"}, {"kubeAPIQPS", "kube-api-qps"}, {"kubeAPIBurst", "kube-api-burst"},
		{"registryPullQPS", "registry-qps"}, {"registryBurst", "registry-burst"}, {"eventRecordQPS", "event-qps"}, {"eventBurst", "event-burst"},
	} {
		c.atLeast(k.get(pair[0], pair[1]), 0)
	}
	c.between(k.get("oomScoreAdj", "oom-score-adj"), -1000, 1000)
	c.atLeast(k.get("containerLogMaxFiles", "container-log-max-files"), 2)
	if size := k.get("containerLogMaxSize", "container-log-max-size"); size.text() != "" && second(resource.ParseQuantity(size.text())) != nil {
		c.fail(size, "use a quantity, such as 50Mi")
	}
}

func (c *checker) checkImageSettings(k kubeletSettings) {
	high, low := k.get("imageGCHighThresholdPercent", "image-gc-high-threshold"), k.get("imageGCLowThresholdPercent", "image-gc-low-threshold")
	c.between(high, 0, 100)
	c.between(low, 0, 100)
	percent := func(s setting, fallback float64) float64 {
		if n, ok := s.number(); ok {
			return n
		}
		return fallback
	}
	if starts, stops := percent(high, 85), percent(low, 80); stops >= starts {
		c.fail(firstSet(high, low), "imageGCLowThresholdPercent is %v, and must be less than imageGCHighThresholdPercent, which is %v; set both", stops, starts)
	}
	parallel := k.config.key("maxParallelImagePulls")
	c.atLeast(parallel, 1)
	if n, _ := parallel.number(); n > 1 && k.get("serializeImagePulls", "serialize-image-pulls").isTrue() {
		c.fail(parallel, "serializeImagePulls is true; remove one of the two")
	}
}

func (c *checker) checkShutdownPeriods(config setting) {
	total, critical := config.key("shutdownGracePeriod"), config.key("shutdownGracePeriodCriticalPods")
	totalTime := total.durationOr(constants.KubeletShutdownGracePeriod)
	criticalTime := critical.durationOr(constants.KubeletShutdownGracePeriodCriticalPods)
	if criticalTime > totalTime {
		c.fail(firstSet(total, critical), "shutdownGracePeriodCriticalPods is %v, and must fit into shutdownGracePeriod, which is %v; set both", criticalTime, totalTime)
	}
	for _, s := range []setting{total, critical} {
		if d := s.durationOr(0); d != 0 && d < time.Second {
			c.fail(s, "use 0s, or 1s or more")
		}
	}
	if byPriority := config.key("shutdownGracePeriodByPodPriority"); len(byPriority.items()) > 0 && totalTime+criticalTime > 0 {
		c.fail(byPriority.unquoted(), "it cannot be used beside shutdownGracePeriod and shutdownGracePeriodCriticalPods, for which Talos has defaults; set both to 0s")
	}
}

func (c *checker) checkReservations(k kubeletSettings) {
	system, kube := k.pairs("systemReserved", "system-reserved", "="), k.pairs("kubeReserved", "kube-reserved", "=")
	// Talos reserves some CPU unless systemReserved is given.
	reservesCPU := len(system.mapping()) == 0 || k.get("reservedSystemCPUs", "reserved-cpus").text() != ""
	for _, reserved := range []setting{system, kube} {
		for name, s := range reserved.entries() {
			if !slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, name) {
				c.report(c.isPastKnown(), s.unquoted(), "reserve only cpu, memory, ephemeral-storage or pid")
			} else if q, ok := c.quantity(s); name == "cpu" && (!ok || q.Sign() > 0) {
				reservesCPU = true
			}
		}
	}
	if policy := k.get("cpuManagerPolicy", "cpu-manager-policy"); policy.text() == "static" && !reservesCPU {
		c.fail(policy, "that policy needs some CPU to be reserved; add cpu to systemReserved")
	}
	enforced := k.get("enforceNodeAllocatable", "enforce-node-allocatable")
	for _, owner := range []string{"system", "kube"} {
		if slices.Contains(enforced.words(), owner+"-reserved") && k.get(owner+"ReservedCgroup", owner+"-reserved-cgroup").text() == "" {
			c.fail(enforced, "%s-reserved needs %[1]sReservedCgroup; set that too", owner)
		}
	}
}

var evictionSignals = []string{
	"memory.available", "allocatableMemory.available", "pid.available", "nodefs.available", "nodefs.inodesFree",
	"imagefs.available", "imagefs.inodesFree", "containerfs.available", "containerfs.inodesFree",
}

func (c *checker) checkEviction(k kubeletSettings) {
	soft, periods := k.pairs("evictionSoft", "eviction-soft", "<"), k.pairs("evictionSoftGracePeriod", "eviction-soft-grace-period", "=")
	for _, thresholds := range []setting{k.pairs("evictionHard", "eviction-hard", "<"), soft} {
		for signal, s := range thresholds.entries() {
			if !slices.Contains(evictionSignals, signal) {
				c.report(c.isPastKnown(), s.unquoted(), "that is not an eviction signal; choose among %s", strings.Join(evictionSignals, ", "))
			} else if !isThreshold(s.text()) {
				c.fail(s, "use a percentage such as 10%%, or a quantity above zero such as 500Mi")
			}
		}
	}
	for signal, s := range soft.entries() {
		// These two percentages turn a threshold off.
		if !periods.key(signal).isSet() && s.text() != "0%" && s.text() != "100%" {
			c.fail(s, "a soft threshold needs a grace period; add %s to evictionSoftGracePeriod", signal)
		}
	}
	for _, s := range periods.entries() {
		c.checkFlagType(s, "duration")
	}
}

func isThreshold(text string) bool {
	if strings.HasSuffix(text, "%") {
		percent, err := strconv.ParseFloat(strings.TrimRight(text, "%"), 32)
		return err == nil && percent >= 0 && percent <= 100
	}
	q, err := resource.ParseQuantity(text)
	return err == nil && q.Sign() > 0
}

// kubeletLabels are the labels of Kubernetes's own domains that node-labels may hold, besides those under
// kubelet.kubernetes.io and node.kubernetes.io. They come from k8s.io/kubelet/pkg/apis.
var kubeletLabels = []string{
	"kubernetes.io/hostname", "kubernetes.io/os", "kubernetes.io/arch", "topology.kubernetes.io/zone", "topology.kubernetes.io/region",
	"beta.kubernetes.io/os", "beta.kubernetes.io/arch", "beta.kubernetes.io/instance-type",
	"failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region",
}

func (c *checker) checkNodeLabels(labels setting) {
	for key, s := range labels.entries() {
		domain, _, hasDomain := strings.Cut(key, "/")
		under := func(parent string) bool { return hasDomain && strings.HasSuffix("."+domain, "."+parent) }
		switch label := (setting{labels.path, key + "=" + s.text()}); {
		case len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(s.text())) > 0:
			c.fail(label, "that is not a valid label; write it like example.com/pool=general")
		case under("kubelet.kubernetes.io") || under("node.kubernetes.io") || slices.Contains(kubeletLabels, key):
		case under("kubernetes.io") || under("k8s.io"):
			c.fail(label, "a kubelet may not set that label; use a WorkerGroup's labels input, or machine.nodeLabels on a control plane")
		}
	}
}
