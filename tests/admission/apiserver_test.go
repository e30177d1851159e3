// Package admission_test checks internal/talos/admission against the real kube-apiserver.
package admission_test

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/generate"
	"github.com/siderolabs/talos/pkg/machinery/config/machine"
	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/internal/talos/admission"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

func check[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// apiServer prepares kube-apiserver to run in an empty network namespace.
func apiServer(t *testing.T, args ...string) *exec.Cmd {
	if testing.Short() {
		t.Skip("needs root and kube-apiserver")
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(labtest.Checkout(t), ".tools/conda/bin/kube-apiserver"), args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func find(t *testing.T, pattern string, text []byte) []string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(string(text))
	if match == nil {
		t.Fatalf("no %s in:\n%s", pattern, text)
	}
	return match[1:]
}

func minor(t *testing.T) int {
	return check(strconv.Atoi(find(t, `v1\.(\d+)\.`, check(apiServer(t, "--version").Output())(t))[0]))(t)
}

func TestTheTableHasTheServersPluginsAndDefaults(t *testing.T) {
	lists := find(t, `--enable-admission-plugins .*enabled ones \((.*?)\)\. Comma-delimited list of admission plugins: (.*?)\. `,
		check(apiServer(t, "--help").Output())(t))
	for i, got := range [][]string{admission.Defaults(minor(t)), admission.Plugins(minor(t))} {
		if want := slices.Sorted(strings.SplitSeq(lists[i], ", ")); !slices.Equal(got, want) {
			t.Errorf("the table has\n%q, and the server has\n%q", got, want)
		}
	}
}

// start gives kube-apiserver a result as Talos would, and returns the plugins that it loaded, or why it exited.
// The server sets up admission before it needs etcd.
func start(t *testing.T, result admission.Result) (loaded []string, err error) {
	t.Helper()
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	der := check(x509.MarshalECPrivateKey(check(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)))(t)
	key := write("key", pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
	cmd := apiServer(t,
		"--etcd-servers=http://127.0.0.1:2379", "--advertise-address=192.0.2.1", "--cert-dir="+dir,
		"--service-account-issuer=https://test", "--service-account-key-file="+key, "--service-account-signing-key-file="+key,
		"--admission-control-config-file="+write("admission", afterTalos(t, result.Controls)),
		"--enable-admission-plugins="+strings.TrimSuffix("NodeRestriction,"+result.Args["enable-admission-plugins"], ","),
		"--disable-admission-plugins="+result.Args["disable-admission-plugins"])
	lines := bufio.NewScanner(check(cmd.StderrPipe())(t))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()

	var last string
	for lines.Scan() {
		last = lines.Text()
		if _, names, ok := strings.Cut(last, "successfully in the following order: "); ok {
			loaded = append(loaded, strings.Split(strings.TrimSuffix(names, "."), ",")...)
			if strings.Contains(last, "validating admission") {
				return loaded, nil
			}
		}
	}
	return nil, fmt.Errorf("kube-apiserver exited: %s", last)
}

// afterTalos merges entries into Talos's generated config, and returns the admission file that follows from it.
func afterTalos(t *testing.T, controls []admission.Control) []byte {
	input := check(generate.NewInput("test", "https://api.test:6443", "1.34.3"))(t)
	patch := check(yaml.Marshal(map[string]any{"cluster": map[string]any{"apiServer": map[string]any{"admissionControl": controls}}}))(t)
	merged := check(configpatcher.Apply(configpatcher.WithConfig(check(input.Config(machine.TypeControlPlane))(t)),
		[]configpatcher.Patch{check(configpatcher.LoadPatch(patch))(t)}))(t)
	var plugins []admission.Control
	for _, p := range check(merged.Config())(t).Cluster().APIServer().AdmissionControl() {
		plugins = append(plugins, admission.Control{Name: p.Name(), Configuration: p.Configuration()})
	}
	return check(json.Marshal(map[string]any{
		"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins,
	}))(t)
}

const everyConfiguration = `
PodSecurity:
  defaults: {enforce: restricted, enforce-version: v1.30}
  exemptions: {namespaces: [kube-system, ci, ci], runtimeClasses: [gvisor], usernames: [admin]}
EventRateLimit: {limits: [{type: Namespace, qps: 5.0e+6, burst: 10, cacheSize: 0}]}
ImagePolicyWebhook: {imagePolicy: {kubeConfigFile: %[1]q, allowTTL: 1800, denyTTL: -1, retryBackoff: 300000, defaultAllow: true}}
PodNodeSelector: {podNodeSelectorPluginConfig: {clusterDefaultNodeSelector: "pool=general"}}
PodTolerationRestriction:
  default: [{key: example.com/gpu, value: "yes", effect: NoExecute, tolerationSeconds: 30}]
  whitelist: [{operator: Exists}]
ResourceQuota:
  limitedResources: [{resource: pods, matchScopes: [{scopeName: PriorityClass, operator: In, values: [high]}]}]
MutatingAdmissionWebhook: {kubeConfigFile: %[1]q}
ValidatingAdmissionWebhook: {kubeConfigFile: %[1]q}
`

func TestTheServerStartsWithEveryPluginAndConfiguration(t *testing.T) {
	req := admission.Request{KubernetesVersion: fmt.Sprint("1.", minor(t)), Disable: []string{"limitranger"}}
	req.Enable = slices.DeleteFunc(admission.Plugins(minor(t)), func(name string) bool {
		return name == "AlwaysDeny" || name == "LimitRanger"
	})
	kubeconfig := check(filepath.Abs("testdata/webhook.kubeconfig"))(t)
	if err := yaml.Unmarshal(fmt.Appendf(nil, everyConfiguration, kubeconfig), &req.Configuration); err != nil {
		t.Fatal(err)
	}
	result, problems := admission.Resolve(req)
	if len(problems) > 0 {
		t.Fatalf("%+v", problems)
	}
	loaded := slices.Compact(slices.Sorted(slices.Values(check(start(t, result))(t))))
	if !slices.Equal(loaded, req.Enable) {
		t.Errorf("the server loaded\n%q, want\n%q", loaded, req.Enable)
	}
}

func TestWhatIsRefusedWouldStopTheServer(t *testing.T) {
	version := fmt.Sprint("1.", minor(t))
	for _, tc := range []struct {
		enable, disable, configure, with, exit string
	}{
		{enable: "SecurityContextDeny", exit: "is unknown"},
		{disable: "NodeRestriction", exit: "overlapped"},
		{enable: "EventRateLimit", exit: "must not be empty"},
		{enable: "ImagePolicyWebhook", exit: "no config specified"},
		{configure: "PodSecurity", with: "{defaults: {enforce: strict}}", exit: "must be one of privileged"},
		{configure: "PodSecurity", with: "{default: {}}", exit: "unknown field"},
	} {
		t.Run(tc.exit, func(t *testing.T) {
			req := admission.Request{KubernetesVersion: version, Enable: []string{tc.enable}, Disable: []string{tc.disable}}
			unchecked := admission.Result{Args: map[string]string{
				"enable-admission-plugins": tc.enable, "disable-admission-plugins": tc.disable,
			}}
			if tc.configure != "" {
				var configuration map[string]any
				if err := yaml.Unmarshal([]byte(tc.with), &configuration); err != nil {
					t.Fatal(err)
				}
				req.Configuration = map[string]any{tc.configure: configuration}
				unchecked.Controls = []admission.Control{{Name: tc.configure, Configuration: configuration}}
			}
			if _, problems := admission.Resolve(req); len(problems) == 0 {
				t.Errorf("%+v is accepted", req)
			}
			if _, err := start(t, unchecked); err == nil || !strings.Contains(err.Error(), tc.exit) {
				t.Errorf("got %v, want an exit that says %q", err, tc.exit)
			}
		})
	}
}
