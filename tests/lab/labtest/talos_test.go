package labtest_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

func readInt(t *testing.T, path string) int {
	t.Helper()
	text, err := os.ReadFile(path)
	number, badNumber := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || badNumber != nil {
		t.Fatalf("%s: %v, %v", path, err, badNumber)
	}
	return number
}

func TestTalosMachine(t *testing.T) {
	t.Parallel()
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		a := newAccount(t, l)
		group := a.group("machine")
		boot := func(version string) labtest.Machine {
			image := a.must("imageId", "ec2:DescribeImages", "Filter.1.Name", "name", "Filter.1.Value.1", "talos-"+version+"-*-amd64")
			return a.launch(a.public, group, "", "ImageId", image)
		}
		// Talos sets each of these at every boot.
		before := map[string]int{}
		for _, name := range []string{"kernel/panic", "kernel/pid_max", "vm/overcommit_memory", "fs/aio-max-nr"} {
			before["/proc/sys/"+name] = readInt(t, "/proc/sys/"+name)
		}
		m := boot("v1.12.6")
		boots := func(count int) func() bool {
			return func() bool { return strings.Count(l.Logs(m.ID), "entering maintenance service") == count }
		}
		eventually(t, "it waits for a config", boots(1))

		if got, err := l.Exec(m.ID, "cat", "/proc/sys/kernel/panic"); err != nil || strings.TrimSpace(got) != "10" {
			t.Errorf("the machine's kernel.panic is %q, %v; want Talos's 10", got, err)
		}
		for path, was := range before {
			if now := readInt(t, path); now != was {
				t.Errorf("the host's %s went from %d to %d", path, was, now)
			}
		}
		if got, err := l.Exec(m.ID, "sh", "-c", "grep ^Seccomp: /proc/1/status; find /dev -type b"); err != nil || got != "Seccomp:\t2\n" {
			t.Errorf("want a system call filter and none of the host's disks, got %q, %v", got, err)
		}
		var resolvers int
		for line := range strings.Lines(l.Logs(m.ID)) {
			if strings.Contains(line, "setting resolvers") {
				if resolvers++; !strings.Contains(line, `"resolvers": ["`+m.Resolver.String()+`"]`) {
					t.Errorf("a resolver is not the VPC's: %s", line)
				}
			}
		}
		if resolvers == 0 {
			t.Error("the console names no resolver")
		}

		l.Reboot(m.ID)
		eventually(t, "it has booted again", boots(2))

		old := boot("v1.11.6")
		eventually(t, "the lab names the version that it lacks", func() bool {
			return strings.Contains(l.Logs(old.ID), "the lab has no Talos v1.11.6, only v1.12.6")
		})
	})
}

func TestMissingVersionsAreNamed(t *testing.T) {
	l := &lab.Lab{Checkout: labtest.Checkout(t)}
	example, err := os.ReadFile(filepath.Join(l.Checkout, "examples", "stack.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	if err := l.CheckVersions(example); err != nil {
		t.Errorf("the example: %v", err)
	}
	for want, edit := range map[string][2]string{
		"no Talos v1.13.2, only v1.12.6": {"labels: {pool: general}", "talosVersion: 1.13.2"},
		"no Kubernetes 1.35.1, only ":    {"1.34.3", "v1.35.1"},
		"no etcd 3.6.1, only ":           {"3.6.14", "3.6.1"},
	} {
		if err := l.CheckVersions([]byte(strings.Replace(string(example), edit[0], edit[1], 1))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
