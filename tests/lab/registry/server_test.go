package registry_test

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/lab/registry"
)

func TestAMissingImageIsNamed(t *testing.T) {
	var lacking string
	server, err := registry.New(filepath.Join(labtest.Checkout(t), ".tools"), func(err error) { lacking = err.Error() })
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		"https://registry-1.docker.io/v2/library/busybox/manifests/latest": "",
		"https://mirror.test/v2/any/path/pause/manifests/3.10":             "",
		"https://registry-1.docker.io/v2/library/nginx/manifests/latest":   "no image docker.io/library/nginx:latest",
		"https://registry.k8s.io/v2/pause/manifests/3.9":                   "no image registry.k8s.io/pause:3.9, only registry.k8s.io/pause:3.10",
		"https://quay.io/v2/pause/manifests/3.10":                          "no image quay.io/pause:3.10",
	} {
		lacking = ""
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, url, nil))
		if (answer.Code == http.StatusOK) != (want == "") || !strings.Contains(lacking, want) {
			t.Errorf("%s: got %d and %q, want %q", url, answer.Code, lacking, want)
		}
	}
}
