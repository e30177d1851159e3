// Package boot makes what an etcd machine boots from: its user data, and its two parameters.
//
// User data holds no secret and nothing about any other member. It installs a stub, which takes the agent from
// the deployer and starts it. The stub needs only the Python that cloud-init itself runs on, which is 3.9 on Amazon
// Linux 2023. A machine keeps its stub for life, and each of its bytes counts against AWS's limit.
package boot

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/json"
	"fmt"
	"path"

	"go.yaml.in/yaml/v4"
)

var (
	//go:embed stub.py
	stub string
	//go:embed kubetier-agent.service
	unit string
)

// DefaultArchiveURL is where etcd publishes its releases.
const DefaultArchiveURL = "https://github.com/etcd-io/etcd/releases/download/v{version}/etcd-v{version}-linux-{arch}.tar.gz"

// MaxUserData is AWS's limit, in bytes before base64.
const MaxUserData = 16384

// roomForCA is more than a peer CA's certificate adds to compressed user data.
const roomForCA = 640

// Boot is what is fixed for the life of a machine.
type Boot struct {
	Key string `json:"key"`
	// Parameters is the tier's path in Parameter Store.
	Parameters   string            `json:"parameters"`
	Version      string            `json:"version"`
	Architecture string            `json:"architecture"`
	SHA256       string            `json:"sha256"`
	Flags        map[string]string `json:"flags"`
}

type file struct {
	Path    string `yaml:"path"`
	Content string `yaml:"content"`
}

// CloudConfig returns the machine's cloud-init configuration. The user's text travels as JSON and
// reaches etcd as arguments, so neither a shell nor systemd ever reads it.
// peerCA is the certificate, in PEM, by which the stub knows the deployer.
func CloudConfig(boot Boot, peerCA string) ([]byte, error) {
	settings, err := json.Marshal(boot)
	if err != nil {
		return nil, err
	}
	files := []file{
		{"/etc/kubetier/boot.json", string(settings)},
		{"/etc/kubetier/deployer-ca.pem", peerCA},
		{"/etc/systemd/system/kubetier-agent.service", unit},
		{"/opt/kubetier/stub.py", stub},
	}
	// cloud-init writes these only at the first boot, and the machine can be a voter before the kernel has flushed them.
	flush := []string{"sync", "/etc", "/opt", "/etc/systemd/system/multi-user.target.wants"}
	for _, file := range files {
		flush = append(flush, file.Path, path.Dir(file.Path))
	}
	text, err := yaml.Marshal(map[string]any{
		"write_files": files,
		"runcmd": [][]string{
			{"useradd", "--system", "--user-group", "--no-create-home", "--shell", "/sbin/nologin", "etcd"},
			{"systemctl", "enable", "kubetier-agent"},
			flush,
			{"systemctl", "start", "--no-block", "kubetier-agent"},
		},
	})
	return append([]byte("#cloud-config\n"), text...), err
}

// CheckSize fails if AWS would refuse the size of a machine's user data. It does not need the peer CA, which a first
// preview does not know.
func CheckSize(boot Boot) error {
	data, err := UserData(boot, "")
	if size := len(data) + roomForCA; size > MaxUserData {
		return fmt.Errorf("makes user data of %d bytes when compressed, and AWS allows %d; shorten it", size, MaxUserData)
	}
	return err
}

// UserData returns CloudConfig compressed.
func UserData(boot Boot, peerCA string) ([]byte, error) {
	config, err := CloudConfig(boot, peerCA)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // The level is valid.
	if _, err := writer.Write(config); err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}
