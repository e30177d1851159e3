//go:build linux

package agent

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	neturl "net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/durable"
)

var programNames = []string{"etcd", "etcdctl", "etcdutl"}

// stallTimeout is how long a download may go without receiving anything.
const stallTimeout = time.Minute

// install puts etcd's programs in place. Their folder appears only once it is complete.
func (a *agent) install(ctx context.Context, url string) error {
	url = strings.NewReplacer("{version}", a.boot.Version, "{arch}", a.boot.Architecture).Replace(url)
	partial := a.disk.path(programs + ".partial")
	defer func() { _ = os.RemoveAll(partial) }()
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	archive := filepath.Join(partial, "archive")
	sum, err := download(ctx, url, archive)
	// The URL may hold a token, and this error is shown in Pulumi's output.
	if quoting, ok := errors.AsType[*neturl.Error](err); ok {
		return quoting.Err
	} else if err != nil {
		return err
	}
	if sum != a.boot.SHA256 {
		return fmt.Errorf("the archive's SHA-256 is %s, not %s; check archive.url and archive.sha256", sum, a.boot.SHA256)
	}
	if err := errors.Join(unpack(archive, partial), os.Remove(archive)); err != nil {
		return err
	}
	shown, err := run(filepath.Join(partial, "etcd"), "--version")
	if err != nil {
		return err
	}
	line, _, _ := strings.Cut(shown, "\n")
	if found := strings.TrimPrefix(line, "etcd Version: "); found != a.boot.Version {
		return fmt.Errorf("the archive holds etcd %s, not %s; check archive.url", found, a.boot.Version)
	}
	if err := durable.Settle(partial, -1, -1); err != nil {
		return err
	}
	return durable.Rename(partial, a.disk.path(programs))
}

// download returns the SHA-256 of what it has written.
func download(ctx context.Context, url, target string) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the download has stalled; check archive.url")) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	// Without this, Go would unpack an archive that a mirror labels with Content-Encoding.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the archive's server answers %s; check archive.url", response.Status)
	}
	hash := sha256.New()
	err = writeFile(target, io.TeeReader(response.Body, io.MultiWriter(hash, progress{stall})))
	return hex.EncodeToString(hash.Sum(nil)), err
}

// progress puts off a timer with each write.
type progress struct{ stall *time.Timer }

func (p progress) Write(data []byte) (int, error) {
	p.stall.Reset(stallTimeout)
	return len(data), nil
}

func unpack(archive, folder string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	missing := slices.Clone(programNames)
	for entries := tar.NewReader(unzipped); len(missing) > 0; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("the archive lacks %s; check archive.url", strings.Join(missing, " and "))
		} else if err != nil {
			return err
		}
		if i := slices.Index(missing, path.Base(entry.Name)); i >= 0 && entry.Typeflag == tar.TypeReg {
			if err := writeFile(filepath.Join(folder, missing[i]), entries); err != nil {
				return err
			}
			missing = slices.Delete(missing, i, i+1)
		}
	}
	return nil
}

func writeFile(target string, content io.Reader) error {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
