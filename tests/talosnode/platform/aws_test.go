package platform_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/platform"
)

func TestThereIsNoDefaultEndpoint(t *testing.T) {
	if _, err := platform.NewIMDS(""); err == nil {
		t.Error("an empty endpoint was accepted")
	}
}

func TestUserData(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	if _, err := io.WriteString(zipper, "packed"); err != nil || zipper.Close() != nil {
		t.Fatal(err)
	}
	for served, want := range map[string]string{"": "", " \n": "", "plain": "plain", zipped.String(): "packed"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodPut:
				_, _ = io.WriteString(w, "token")
			case r.Header.Get("X-Aws-Ec2-Metadata-Token") != "token":
				w.WriteHeader(http.StatusUnauthorized)
			case served == "":
				w.WriteHeader(http.StatusNotFound)
			default:
				_, _ = io.WriteString(w, served)
			}
		}))
		t.Cleanup(server.Close)
		imds, err := platform.NewIMDS(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := imds.UserData(t.Context()); err != nil || string(got) != want || (got == nil) != (want == "") {
			t.Errorf("%q: got %q, %v", served, got, err)
		}
	}
}
