package backup

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

func TestGetTakesAnyName(t *testing.T) {
	m, path := newMock(t), filepath.Join(t.TempDir(), "copy.db")
	for _, name := range []string{"mine.db", "mine.db.old", "a+b=c d.db", "sub/mine.db"} {
		m.add(name, m.now)
	}
	for _, name := range m.names() {
		must(0, m.open().Get(t.Context(), name, path))(t)
		if got := string(must(os.ReadFile(path))(t)); got != name {
			t.Errorf("asked for %s and got %s", name, got)
		}
	}
}

func TestGetNamesTheNearestSnapshots(t *testing.T) {
	m, path := newMock(t), filepath.Join(t.TempDir(), "copy.db")
	store := m.open()
	wantError(t, store.Get(t.Context(), "absent.db", path), "there is no snapshot absent.db in s3://backups/etcd-1/, which holds no snapshots")

	const ten, eleven, noon = "20270101T100000Z-r100-scheduled.db", "20270101T110000Z-r2345-scheduled.db", "20270101T120000Z-r4711-check.db"
	for _, name := range []string{ten, eleven, noon, "absent.db.txt"} {
		m.add(name, m.now)
	}
	for name, want := range map[string]string{
		"20270101T120000Z-r4711-chek.db":      noon,
		"20270101T103000Z-r2000-scheduled.db": ten + ", " + eleven,
		"21270101T100000Z-r100-scheduled.db":  ten + ", " + noon,
		"absent.db":                           noon,
	} {
		want = "there is no snapshot " + name + " in s3://backups/etcd-1/; the nearest names are " + want
		if err := store.Get(t.Context(), name, path); err == nil || err.Error() != want {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}

func TestFailuresAreToldPlainly(t *testing.T) {
	m, path := newMock(t), snapshotFile(t, small)
	_, err := Open(m.config(m.region), agentapi.Folder{Bucket: "other", Prefix: prefix}).List(t.Context())
	wantError(t, err, "cannot list s3://other/etcd-1/: the bucket does not exist")

	m.refuse = refusing("put", http.StatusBadRequest, "KMS.NotFoundException")
	_, err = m.open().Put(t.Context(), path, 1, agentapi.Check)
	wantError(t, err, "KMS key must be enabled and in the bucket's region")

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html><body>Bad Gateway<br></html>", http.StatusBadGateway)
	}))
	cfg := m.config(m.region)
	cfg.BaseEndpoint, cfg.HTTPClient = &proxy.URL, clientOf(proxy)
	_, err = Open(cfg, m.folder()).List(t.Context())
	wantError(t, err, "502 Bad Gateway")
	proxy.Close()
	_, err = Open(cfg, m.folder()).List(t.Context())
	wantError(t, err, "cannot list s3://backups/etcd-1/: dial tcp")
}

func TestABrokenDownloadLeavesNoFile(t *testing.T) {
	m, path := newMock(t), filepath.Join(t.TempDir(), "copy.db")
	m.add("mine.db", m.now)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("list-type") {
			m.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Length", "100")
		_, _ = w.Write([]byte("only the start"))
	}))
	defer server.Close()
	cfg := m.config(m.region)
	cfg.BaseEndpoint, cfg.HTTPClient = &server.URL, clientOf(server)
	wantError(t, Open(cfg, m.folder()).Get(t.Context(), "mine.db", path), "cannot download s3://backups/etcd-1/mine.db: unexpected EOF")
	if _, err := os.Stat(path); !os.IsNotExist(err) {
		t.Errorf("the file is still there: %v", err)
	}
}
