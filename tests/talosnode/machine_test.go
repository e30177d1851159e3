package talosnode_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// cluster drives machines with the real talosctl and kubectl.
type cluster struct {
	*bench
	dir string
}

func newCluster(b *bench) cluster {
	c := cluster{b, b.t.TempDir()}
	c.expect("Created", c.run("talosctl", "gen", "config", "bench", "https://"+endpointName+":6443", "--kubernetes-version=1.34.3",
		"--with-docs=false", "--with-examples=false", "--with-cluster-discovery=false"))
	return c
}

func (c cluster) run(program string, args ...string) string {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(tools, "conda/bin", program), args...)
	cmd.Dir, cmd.Env = c.dir, []string{"HOME=" + c.dir, "TALOSCONFIG=talosconfig", "KUBECONFIG=kubeconfig"}
	output, err := cmd.CombinedOutput()
	return fmt.Sprintf("%s\nexit: %v", output, err)
}

const succeeded = "exit: <nil>"

func (c cluster) talosctl(h *host, command string) string {
	return c.run("talosctl", append(strings.Fields(command), "-e", h.address, "-n", h.address)...)
}

func (c cluster) kubectl(command string) string { return c.run("kubectl", strings.Fields(command)...) }

func (c cluster) untilTalosctl(want string, h *host, command string) {
	c.t.Helper()
	c.eventually(want, func() string { return c.talosctl(h, command) })
}

func (c cluster) untilKubectl(want, command string) {
	c.t.Helper()
	c.eventually(want, func() string { return c.kubectl(command) })
}

// config writes next.yaml, a generated config with a patch, and returns it.
func (c cluster) config(base, patch string) string {
	c.expect(succeeded, c.run("talosctl", "machineconfig", "patch", base+".yaml", "-p", patch, "-o", "next.yaml"))
	text, err := os.ReadFile(c.dir + "/next.yaml")
	must(c.t, err)
	return string(text)
}

func (c cluster) snapshot(h *host) string {
	c.untilTalosctl("snapshot info", h, "etcd snapshot etcd.db")
	stored, err := os.ReadFile(c.dir + "/etcd.db")
	must(c.t, err)
	return string(stored)
}

func TestStackedCluster(t *testing.T) {
	onBench(t, func(b *bench) {
		c := newCluster(b)
		first, second := b.start(11, ""), b.start(12, " \n")
		worker := b.start(21, c.config("worker", `machine: {nodeLabels: {pool: general}, kubelet: {extraConfig: {registerWithTaints: [{key: k, effect: PreferNoSchedule}]}}}`))

		c.untilTalosctl("not implemented", first, "version --insecure")
		c.config("controlplane", `cluster: {apiServer: {image: "registry.k8s.io/kube-apiserver:v1.20.0"}}`)
		c.expect("too old", c.talosctl(first, "apply-config --insecure -f next.yaml"))
		for _, h := range []*host{first, second} {
			c.untilTalosctl(succeeded, h, "apply-config --insecure -f controlplane.yaml")
		}
		c.untilTalosctl("Preparing", first, "services")
		c.expect(succeeded, c.talosctl(first, "bootstrap"))
		c.untilTalosctl(succeeded, first, "kubeconfig kubeconfig")
		c.untilKubectl("True True True", "get nodes -o jsonpath={.items[*].status.conditions[3].status}")
		c.untilTalosctl("stage: running", second, "get machinestatus -o yaml")
		c.expect(second.name, c.talosctl(first, "etcd members"))
		c.expect("AlreadyExists", c.talosctl(second, "bootstrap"))
		c.expect("clusterName: bench", c.talosctl(first, "get machineconfig v1alpha1 -o yaml"))
		c.untilKubectl("general arm64 v1.34.3 k", "get node "+worker.name+` -o jsonpath={.metadata.labels.pool}{"\x20"}{.status.nodeInfo.architecture}{"\x20"}{.status.nodeInfo.kubeletVersion}{"\x20"}{.spec.taints[*].key}`)
		c.untilKubectl("2/2", "-n kube-system get deployment coredns")
		c.untilKubectl("1/1", "-n kube-system get pod kube-apiserver-"+second.name)

		// The worker's certificate came from trustd. Only a control-plane machine forwards, and it passes the caller's role on.
		c.untilTalosctl("stand-in", worker, "version")
		c.expect("NODE:        "+worker.address, c.run("talosctl", "version", "-e", first.address, "-n", second.address+","+worker.address))
		c.expect("no request forwarding", c.run("talosctl", "version", "-e", worker.address, "-n", first.address))

		// NodeRestriction refuses a worker's own taint.
		c.config("worker", `machine: {nodeTaints: {late: "x:NoSchedule"}}`)
		c.expect("without a reboot", c.talosctl(worker, "apply-config -f next.yaml"))
		c.eventually("is not allowed to modify taints", worker.console)

		c.config("worker", `machine: {files: [{path: /var/note, op: create, permissions: 0o644, content: kept}]}`)
		c.expect("can't be applied in immediate mode", c.talosctl(worker, "apply-config -m no-reboot -f next.yaml"))
		c.expect("with a reboot", c.talosctl(worker, "apply-config -f next.yaml"))
		c.eventually("boot 2: kept", func() string {
			note, _ := os.ReadFile(worker.dir + "/var/note")
			return fmt.Sprintf("boot %d: %s", worker.boots.Get(), note)
		})

		c.expect(succeeded, c.talosctl(first, "etcd forfeit-leadership"))
		c.expect(succeeded, c.talosctl(second, "reset --wait=false"))
		c.eventually("off: true", func() string { return fmt.Sprint("off: ", second.off.Get()) })
		c.untilKubectl("SchedulingDisabled", "get node "+second.name)
		if members := c.talosctl(first, "etcd members"); !strings.Contains(members, first.name) || strings.Contains(members, second.name) {
			t.Errorf("a graceful reset should leave only the first member:\n%s", members)
		}
	})
}

const selfFounding = `
cluster:
  etcd: {extraArgs: {initial-cluster: "default=http://localhost:2380", initial-cluster-state: new}}
  controllerManager: {image: "registry.k8s.io/unknown:v1.34.3"}
  apiServer:
    extraArgs: {token-auth-file: /var/tokens/all.csv}
    extraVolumes: [%s]
machine:
  controlPlane: {scheduler: {disabled: true}}
  files: [{path: /var/tokens/all.csv, op: create, permissions: 0o444, content: "secret,reader,1"}]
  pods:
    - apiVersion: v1
      kind: Pod
      metadata: {name: probe, namespace: kube-system}
      spec:
        hostNetwork: true
        volumes: [{name: work, emptyDir: {}}, {name: host, hostPath: {path: /var/tokens}}]
        initContainers:
          - name: write
            image: haproxy:3.2
            env: [{name: WORD, value: %s}]
            securityContext: {readOnlyRootFilesystem: true}
            volumeMounts: [{name: work, mountPath: /work}, {name: host, mountPath: /host}]
            command:
              - sh
              - -ec
              - |
                until found=$$(getent ahostsv4 x.bench.test); do sleep 1; done
                seen="$(WORD) user=$$(id -u) dns=$$(echo $found | head -c 8)"
                for dir in /tmp /host; do touch $dir/x || seen="$seen no$dir"; done
                printf 'frontend f\n mode http\n bind :8080\n http-request return status 200 content-type text/plain string "%%s"\n' "$seen" >/work/cfg
        containers:
          - {name: serve, image: "haproxy:3.2", args: [-n, "50", -f, /work/cfg], volumeMounts: [{name: work, mountPath: /work}], readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}}
`

func TestSelfFoundingEtcdAndStaticPods(t *testing.T) {
	onBench(t, func(b *bench) {
		c := newCluster(b)
		h := b.start(11, c.config("controlplane", fmt.Sprintf(selfFounding, "", "one")))
		page := func() string { return fetch("http://" + h.address + ":8080") }

		c.eventually("one user=99 dns=10.9.0.1 no/tmp no/host", page)
		c.eventually("/var/tokens/all.csv: no such file", h.console)
		c.expect("AlreadyExists", c.talosctl(h, "bootstrap"))

		c.config("controlplane", fmt.Sprintf(selfFounding, "{hostPath: /var/tokens, mountPath: /var/tokens}", "two"))
		c.expect("without a reboot", c.talosctl(h, "apply-config -f next.yaml"))
		c.eventually("two user=99", page)
		c.expect(succeeded, c.talosctl(h, "kubeconfig kubeconfig"))
		c.untilKubectl(succeeded, "get --raw /readyz")
		c.untilKubectl(succeeded, "get namespace default")
		c.expect("Forbidden", c.run("kubectl", "--kubeconfig=/dev/null", "-s", "https://"+h.address+":6443", "--insecure-skip-tls-verify", "--token=secret", "get", "--raw", "/api/v1/nodes"))
		c.expect(`failed to pull image "registry.k8s.io/unknown`, c.talosctl(h, "dmesg"))
		c.expect("kube-system/probe-"+h.name+":serve", c.talosctl(h, "containers --kubernetes"))
		c.expect("Serving securely", c.talosctl(h, "logs --kubernetes kube-system/kube-apiserver-"+h.name+":kube-apiserver"))
		c.expect(succeeded, c.kubectl("create secret generic lasting --from-literal=a=plain-words"))

		c.expect(succeeded, c.talosctl(h, "reboot --wait=false"))
		c.eventually("boot 2", func() string { return fmt.Sprint("boot ", h.boots.Get()) })
		c.untilKubectl("Opaque", "get secret lasting")
		if stored := c.snapshot(h); !strings.Contains(stored, "k8s:enc:secretbox") || strings.Contains(stored, "plain-words") {
			t.Error("Secrets should be encrypted in etcd")
		}

		c.expect(succeeded, c.talosctl(h, "reset --wait=false --graceful=false --reboot --system-labels-to-wipe STATE,EPHEMERAL"))
		c.eventually("one user=99", page) // The config comes from the user data again.
		if strings.Contains(c.snapshot(h), "lasting") {
			t.Error("a reset should wipe etcd")
		}
	})
}
