// Package archive packs the installed etcd builds in the layout of etcd's releases, and serves them.
package archive

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// URL is the value of the etcd.archive.url input for any version.
var URL = model.URL(model.ArchiveIP) + "/etcd-v{version}-linux-{arch}.tar.gz"

var fileName = regexp.MustCompile(`^/etcd-v([0-9.]+)-linux-(amd64|arm64)\.tar\.gz$`)

// Bare returns a version as the components read it, with no leading "v".
func Bare(version string) string {
	return strings.TrimPrefix(strings.ToLower(strings.TrimSpace(version)), "v")
}

// Sums returns the SHA-256 of the version's archive by architecture. Both archives hold the host's binaries.
func Sums(tools, version string) (map[string]string, error) {
	sums := map[string]string{}
	for _, arch := range []string{"amd64", "arm64"} {
		path, err := ensure(tools, Bare(version), arch)
		if err != nil {
			return nil, err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		sums[arch] = fmt.Sprintf("%x", sha256.Sum256(data))
	}
	return sums, nil
}

// Check says so if the lab has no build of an etcd version.
func Check(tools, version string) error {
	installed, _ := filepath.Glob(filepath.Join(tools, "etcd", "*", "etcd"))
	for i := range installed {
		installed[i] = filepath.Base(filepath.Dir(installed[i]))
	}
	if !slices.Contains(installed, version) {
		return fmt.Errorf("the lab has no etcd %s, only %s", version, strings.Join(installed, " and "))
	}
	return nil
}

// Handler serves the archives. It calls lacks for each request of one that it cannot serve.
func Handler(tools string, lacks func(error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		match := fileName.FindStringSubmatch(r.URL.Path)
		if match == nil {
			http.NotFound(w, r)
			return
		}
		path, err := ensure(tools, match[1], match[2])
		if err != nil {
			lacks(err)
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		http.ServeFile(w, r, path)
	})
}

func ensure(tools, version, arch string) (string, error) {
	source := filepath.Join(tools, "etcd", version)
	binary, err := os.Stat(filepath.Join(source, "etcd"))
	if err != nil {
		return "", cmp.Or(Check(tools, version), err)
	}
	name := fmt.Sprintf("etcd-v%s-linux-%s", version, arch)
	path := filepath.Join(tools, "archives", name+".tar.gz")
	if cached, err := os.Stat(path); err == nil && cached.ModTime().After(binary.ModTime()) {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// Labs may race here. They write the same bytes, and the rename is atomic.
	file, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return "", err
	}
	if err := errors.Join(pack(file, source, name), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return path, os.Rename(file.Name(), path)
}

func pack(w io.Writer, source, name string) error {
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	out := tar.NewWriter(zipped)
	if err := out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}); err != nil {
		return err
	}
	for _, program := range []string{"etcd", "etcdctl", "etcdutl"} {
		data, err := os.ReadFile(filepath.Join(source, program))
		if err != nil {
			return err
		}
		if err := out.WriteHeader(&tar.Header{Name: name + "/" + program, Mode: 0o755, Size: int64(len(data))}); err != nil {
			return err
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
	}
	return errors.Join(out.Close(), zipped.Close())
}
