package harness

import (
	"encoding/pem"
	"net"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

const (
	// gitHost is a name, since Pulumi takes no bare address for a git host. httptest's certificate covers it.
	gitHost = "git.example.com"
	// repositoryPath has the two parts that Pulumi insists on.
	repositoryPath = "kubetier/pulumi-kubetier.git"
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
// and sets KUBETIER_URL to it. It takes a lab because it needs the lab's private mounts and loopback.
func ServeCheckout(t testing.TB, _ *labtest.Lab) {
	t.Helper()
	root := t.TempDir()
	setenv(t, "REPOSITORY", filepath.Join(root, repositoryPath))
	Shell(t, labtest.Checkout(t), snapshot)
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(&cgi.Handler{
		Path: git,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
	// Pulumi names the plugin after the URL, and a name cannot hold a port.
	_ = server.Listener.Close()
	if server.Listener, err = net.Listen("tcp", "127.0.0.1:443"); err != nil {
		t.Fatal(err)
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	hosts := filepath.Join(root, "hosts")
	if err := os.WriteFile(hosts, []byte("127.0.0.1 localhost "+gitHost+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""); err != nil {
		t.Fatal(err)
	}
	ca := filepath.Join(root, "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	setenv(t, "SSL_CERT_FILE", ca)
	setenv(t, "GIT_SSL_CAINFO", ca)
	setenv(t, "KUBETIER_URL", "https://"+gitHost+"/"+repositoryPath)
}

// AllowSourcePlugin lets `pulumi package add` work with the lab's plugins and its old Go language host.
// Go programs cannot run after it.
func AllowSourcePlugin(t testing.TB) {
	t.Helper()
	checkout, first := labtest.Checkout(t), t.TempDir()
	scripts := filepath.Join(checkout, "tests", "scenarios", "harness", "testdata")
	Shell(t, checkout, "'"+scripts+"/plugin-cache.sh'")
	if err := os.Symlink(filepath.Join(scripts, "go-host.sh"), filepath.Join(first, "pulumi-language-go")); err != nil {
		t.Fatal(err)
	}
	setenv(t, "REAL_GO_HOST", filepath.Join(checkout, ".tools", "bin", "pulumi-language-go"))
	setenv(t, "PATH", first+":"+os.Getenv("PATH"))
}
