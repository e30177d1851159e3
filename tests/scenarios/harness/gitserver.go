package harness

import (
	"encoding/pem"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

// snapshot commits the checkout's files as they are now. The fixed date gives the same files the same commit,
// so that Go's module cache gains no entry for a repeated run. There is no tag, since Go would cache one for good.
const snapshot = `
export GIT_AUTHOR_DATE=2026-01-01T00:00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00:00Z
git init --quiet --bare --initial-branch main "$REPOSITORY"
git() { command git --git-dir "$REPOSITORY" --work-tree . -c user.name=test -c user.email=test@example.test "$@"; }
git add --all
git commit --quiet --message Snapshot
`

// ServeCheckout serves the checkout as a git repository on loopback, over HTTPS since Pulumi takes no other URL,
// and sets KUBETIER_URL to it.
func ServeCheckout(t testing.TB) {
	t.Helper()
	root := t.TempDir()
	setenv(t, "REPOSITORY", filepath.Join(root, "kubetier.git"))
	Shell(t, labtest.Checkout(t), snapshot)
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewTLSServer(&cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)
	ca := filepath.Join(root, "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	setenv(t, "SSL_CERT_FILE", ca)
	setenv(t, "GIT_SSL_CAINFO", ca)
	setenv(t, "KUBETIER_URL", server.URL+"/kubetier.git")
}
