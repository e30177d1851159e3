// Package boot makes what an etcd machine boots from: its user data, and its two parameters.
//
// User data holds no secret and nothing about any other member. It installs the agent in agent/,
// which needs only the Python that cloud-init itself runs on.
package boot

import (
	"bytes"
	"compress/gzip"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"

	"go.yaml.in/yaml/v4"
)

//go:embed agent/*.py units/*
var files embed.FS

// DefaultArchiveURL is where etcd publishes its releases.
const DefaultArchiveURL = "https://github.com/etcd-io/etcd/releases/download/v{version}/etcd-v{version}-linux-{arch}.tar.gz"

// MaxUserData is AWS's limit, in bytes before base64.
const MaxUserData = 16384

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
func CloudConfig(boot Boot) ([]byte, error) {
	settings, err := json.Marshal(boot)
	if err != nil {
		return nil, err
	}
	write := []file{{"/etc/kubetier/boot.json", string(settings)}}
	targets := map[string]string{"agent": "/opt/kubetier", "units": "/etc/systemd/system"}
	err = fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := files.ReadFile(name)
		write = append(write, file{path.Join(targets[path.Dir(name)], entry.Name()), string(content)})
		return err
	})
	if err != nil {
		return nil, err
	}
	text, err := yaml.Marshal(map[string]any{
		"write_files": write,
		"runcmd": [][]string{
			{"useradd", "--system", "--user-group", "--no-create-home", "--shell", "/sbin/nologin", "etcd"},
			{"systemctl", "enable", "etcd", "kubetier-agent"},
			{"systemctl", "start", "--no-block", "kubetier-agent"},
		},
	})
	return append([]byte("#cloud-config\n"), text...), err
}

// UserData returns CloudConfig compressed, or an error if AWS would refuse its size.
func UserData(boot Boot) ([]byte, error) {
	config, err := CloudConfig(boot)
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
	if packed.Len() > MaxUserData {
		return nil, fmt.Errorf("makes user data of %d bytes when compressed, and AWS allows %d; shorten it", packed.Len(), MaxUserData)
	}
	return packed.Bytes(), nil
}
