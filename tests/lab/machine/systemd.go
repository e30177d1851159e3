package machine

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/cgroup"
)

// maskedUnits cost boot time, or are in the image only for the lab's own use.
var maskedUnits = []string{
	"haproxy.service", "cloud-init-local.service", "cloud-init-hotplugd.socket", "console-getty.service", "getty.target",
	"systemd-logind.service", "e2scrub_reap.service", "e2scrub_all.timer", "fstrim.timer", "apt-daily.timer",
	"apt-daily-upgrade.timer", "dpkg-db-backup.timer", "ldconfig.service", "systemd-journal-catalog-update.service",
	"systemd-update-utmp.service", "systemd-update-utmp-runlevel.service", "systemd-firstboot.service",
}

// cloudConfig keeps the modules that act on user data without a package mirror, in Amazon Linux's order.
const cloudConfig = `datasource_list: [NoCloud]
network: {config: disabled}
users: [root]
cloud_init_modules: [bootcmd, write-files, ca-certs, users-groups]
cloud_config_modules: [runcmd]
cloud_final_modules: [write-files-deferred, scripts-per-once, scripts-per-boot, scripts-per-instance, scripts-user, final-message]
`

func prepareSystemd(s Spec) ([]string, error) {
	root := s.path("root")
	if err := errors.Join(os.MkdirAll(root, 0o755), os.MkdirAll(s.path("work"), 0o755)); err != nil {
		return nil, err
	}
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`, ":", `\:`).Replace
	layers := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s",
		escape(filepath.Join(s.tools(), "root")), escape(s.path("disk")), escape(s.path("work")))
	// A machine that loses power keeps the host's page cache, so syncing would prove nothing and only slow the host.
	// Such a mount leaves a mark that would refuse the next one.
	if err := os.RemoveAll(filepath.Join(s.path("work"), "work", "incompat")); err != nil {
		return nil, err
	}
	if err := unix.Mount("overlay", root, "overlay", 0, layers+",volatile"); err != nil {
		return nil, fmt.Errorf("mount an overlay in %s, which must not itself be on one: %w", s.LabDir, err)
	}
	if err := personalise(s, root); err != nil {
		return nil, err
	}
	// With the unified hierarchy in this place, a hybrid host looks like any other to systemd.
	unified, err := cgroup.Mount()
	if err != nil {
		return nil, err
	}
	if err := unix.Mount(unified, "/sys/fs/cgroup", "", unix.MS_BIND, ""); err != nil {
		return nil, err
	}
	// systemd-nspawn keeps its locks here, and would find the host's systemd.
	if err := unix.Mount("tmpfs", "/run", "tmpfs", 0, ""); err != nil {
		return nil, err
	}
	nspawn, err := FromRoot(s.tools(), "usr/bin/systemd-nspawn")
	return append(nspawn, "--quiet", "--boot", "--directory", root, "--machine", s.Instance.ID, "--register=no", "--keep-unit",
		"--link-journal=no", "--resolv-conf=off", "--timezone=off", "--console=read-only", "--", "systemd.show_status=no"), err
}

// personalise writes what EC2 and DHCP would give the machine.
func personalise(s Spec, root string) error {
	files := map[string]string{
		"etc/hostname":                             s.Instance.Hostname + "\n",
		"etc/machine-id":                           fmt.Sprintf("%.16x\n", sha256.Sum256([]byte(s.Instance.ID))),
		"etc/resolv.conf":                          s.resolvConf(),
		"etc/cloud/cloud.cfg.d/90-lab.cfg":         cloudConfig,
		"etc/systemd/system.conf.d/lab.conf":       "[Manager]\nDefaultEnvironment=GOMAXPROCS=1 GOGC=300 " + strings.Join(awsEnvironment, " ") + "\n",
		"etc/systemd/journald.conf.d/lab.conf":     "[Journal]\nForwardToConsole=yes\n",
		"var/lib/cloud/seed/nocloud-net/meta-data": "instance-id: " + s.Instance.ID + "\n",
		"var/lib/cloud/seed/nocloud-net/user-data": string(s.Instance.UserData),
	}
	for _, unit := range maskedUnits {
		// An empty unit file masks the unit.
		files["etc/systemd/system/"+unit] = ""
	}
	for name, text := range files {
		path := filepath.Join(root, name)
		// Removing first keeps a symbolic link in the image from leading to the host's files.
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.RemoveAll(path), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
