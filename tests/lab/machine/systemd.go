package machine

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/tests/lab/cgroup"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// maskedUnits cost boot time.
var maskedUnits = []string{
	"cloud-init-local.service", "cloud-init-hotplugd.socket", "console-getty.service", "getty.target",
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

func prepareSystemd(s Spec) (args, env []string, err error) {
	root, err := s.mountRoot(filepath.Join(s.tools(), "root"))
	if err != nil {
		return nil, nil, err
	}
	if err := personalise(s, root); err != nil {
		return nil, nil, err
	}
	// With the unified hierarchy in this place, a hybrid host looks like any other to systemd.
	unified, err := cgroup.Mount()
	if err != nil {
		return nil, nil, err
	}
	if err := unix.Mount(unified, "/sys/fs/cgroup", "", unix.MS_BIND, ""); err != nil {
		return nil, nil, err
	}
	// systemd-nspawn keeps its locks here, and would find the host's systemd.
	if err := unix.Mount("tmpfs", "/run", "tmpfs", 0, ""); err != nil {
		return nil, nil, err
	}
	nspawn, err := FromRoot(filepath.Join(s.tools(), "root"), "usr/bin/systemd-nspawn")
	return append(nspawn, "--quiet", "--boot", "--directory", root, "--machine", s.Instance.ID, "--register=no", "--keep-unit",
		"--link-journal=no", "--resolv-conf=off", "--timezone=off", "--console=read-only", "--", "systemd.show_status=no"), nil, err
}

// personalise writes what EC2 and DHCP would give the machine.
func personalise(s Spec, root string) error {
	files := map[string]string{
		"etc/hostname":                             s.Instance.Hostname + "\n",
		"etc/machine-id":                           fmt.Sprintf("%.16x\n", sha256.Sum256([]byte(s.Instance.ID))),
		"etc/resolv.conf":                          s.resolvConf(),
		"etc/cloud/cloud.cfg.d/90-lab.cfg":         cloudConfig,
		"etc/systemd/system.conf.d/lab.conf":       "[Manager]\nDefaultEnvironment=GOMAXPROCS=1 GOGC=300 " + strings.Join(model.AWSEnvironment, " ") + "\n",
		"etc/systemd/journald.conf.d/lab.conf":     "[Journal]\nForwardToConsole=yes\n",
		"var/lib/cloud/seed/nocloud-net/meta-data": "instance-id: " + s.Instance.ID + "\n",
		"var/lib/cloud/seed/nocloud-net/user-data": string(s.Instance.UserData),
	}
	for _, unit := range maskedUnits {
		// An empty unit file masks the unit.
		files["etc/systemd/system/"+unit] = ""
	}
	return writeFiles(root, files)
}
