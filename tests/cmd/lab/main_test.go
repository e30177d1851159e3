package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
	"github.com/kubetier/pulumi-kubetier/tests/lab"
	"github.com/kubetier/pulumi-kubetier/tests/lab/cgroup"
	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

const launchScript = `
import boto3
ec2 = boto3.client("ec2", region_name="eu-west-1")
for name in ["al2023-*-x86_64", "talos-v1.12.6-*-amd64"]:
    image = ec2.describe_images(Filters=[{"Name": "name", "Values": [name]}])["Images"][0]
    ec2.run_instances(ImageId=image["ImageId"], InstanceType="m7i.large", MinCount=1, MaxCount=1,
                      SubnetId=ec2.describe_subnets()["Subnets"][0]["SubnetId"])
`

func command(l *lab.Lab, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(l.Checkout, "bin", "lab"), args...)
	cmd.Env = append(os.Environ(), lab.DirVariable+"="+l.Dir, "AWS_PROFILE=production")
	return cmd
}

func mustRun(t *testing.T, l *lab.Lab, args ...string) string {
	t.Helper()
	output, err := command(l, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("lab %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestLifeOfALab(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a lab")
	}
	l := &lab.Lab{Checkout: labtest.Checkout(t), Dir: filepath.Join(t.TempDir(), "a lab, with: marks")}
	group, err := cgroup.OfLab(l.Dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mustRun(t, l, "down") })
	launch := func() {
		mustRun(t, l, "exec", "--", filepath.Join(l.Tools(), "conda/bin/python"), "-c", launchScript)
		machines, err := l.Machines()
		if len(machines) != 2 || !exists(string(group)) {
			t.Fatalf("want two machines in %s, got %v, %v", group, machines, err)
		}
		talos := machines[slices.IndexFunc(machines, func(m control.Machine) bool { return m.TalosVersion != "" })]
		kubetiertest.Eventually(t, "Talos to make its control groups", func(context.Context) error {
			if console, _ := l.Logs(talos.ID); !strings.Contains(console, "early startup done") {
				return errors.New(console)
			}
			return nil
		})
	}
	// On a hybrid host, the lab has a group in each hierarchy.
	groupsLeft := func() bool {
		found, _ := filepath.Glob(filepath.Join("/sys/fs/cgroup/*", filepath.Base(string(group))))
		return exists(string(group)) || len(found) > 0
	}
	mustRun(t, l, "start")

	echo := command(l, "exec", "--", "sh", "-c", `cat; echo "$AWS_PROFILE"; exit 7`)
	echo.Stdin = strings.NewReader("typed")
	var exit *exec.ExitError
	if output, err := echo.Output(); string(output) != "typed\n" || !errors.As(err, &exit) || exit.ExitCode() != 7 {
		t.Errorf("exec gave %q, %v; want its input, no AWS profile, and status 7", output, err)
	}

	launch()
	pid, err := l.PID()
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for deadline, tick := time.Now().Add(time.Minute), time.Tick(20*time.Millisecond); !l.Crashed(); <-tick {
		if time.Now().After(deadline) {
			t.Fatal("the daemon survived")
		}
	}
	mustRun(t, l, "start")
	if left := mustRun(t, l, "leftovers"); left != "" || groupsLeft() || exists(filepath.Join(l.Dir, "machines")) {
		t.Errorf("the crashed lab's control group, disks or resources are still there: %s", left)
	}

	launch()
	mustRun(t, l, "down")
	if exists(l.Dir) || groupsLeft() {
		t.Errorf("down left %s or %s", l.Dir, group)
	}
}

func TestDownSparesADirectoryThatIsNoLab(t *testing.T) {
	l := &lab.Lab{Dir: t.TempDir()}
	file := filepath.Join(l.Dir, "notes")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := l.Down(); err == nil || !strings.Contains(err.Error(), "not a lab's directory") || !exists(file) {
		t.Errorf("got %v, and the file exists: %t", err, exists(file))
	}
}
