//go:build linux

package agent

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
)

func archiveOf(t *testing.T, version string, names ...string) []byte {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	entries, script := tar.NewWriter(zipped), "#!/bin/sh\necho 'etcd Version: "+version+"'\necho 'Git SHA: 0'\n"
	for _, name := range names {
		check(t, entries.WriteHeader(&tar.Header{Name: "etcd-linux/" + name, Size: int64(len(script))}))
		_, err := entries.Write([]byte(script))
		check(t, err)
	}
	check(t, errors.Join(entries.Close(), zipped.Close()))
	return packed.Bytes()
}

func TestOnlyTheRightArchiveIsInstalled(t *testing.T) {
	good := archiveOf(t, "3.6.1", programNames...)
	for detail, c := range map[string]struct{ served, pinned []byte }{
		"":                            {served: good},
		"404 Not Found":               {},
		"archive.sha256":              {served: good, pinned: []byte("other")},
		"holds etcd 3.5.9, not 3.6.1": {served: archiveOf(t, "3.5.9", programNames...)},
		"lacks etcdutl":               {served: archiveOf(t, "3.6.1", "etcd", "etcdctl")},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.served == nil || r.URL.Path != "/3.6.1/arm64" {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = w.Write(c.served)
		}))
		defer server.Close()
		if c.pinned == nil {
			c.pinned = c.served
		}
		a := newTestAgent(t)
		a.boot.Version, a.boot.Architecture, a.boot.SHA256 = "3.6.1", "arm64", fmt.Sprintf("%x", sha256.Sum256(c.pinned))
		check(t, errors.Join(os.Remove(a.disk.path(programs)), a.disk.write(settingsFile, boot.Settings{ArchiveURL: server.URL + "/{version}/{arch}"})))
		err := a.tryInstall(t.Context())
		status := a.status()
		if (status.State == agentapi.Installing) != (detail != "") || !strings.Contains(status.Detail, detail) || a.disk.exists(programs+".partial") {
			t.Errorf("the machine is %s with the detail %q and the error %v; want %q", status.State, status.Detail, err, detail)
		}
	}
}

func TestAFailedDownloadDoesNotShowItsURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	if err := newTestAgent(t).install(t.Context(), server.URL+"/{version}?token=hush"); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("got the error %v", err)
	}
}
