package kube

import (
	"os"
	"strings"
	"testing"
)

// Other bytes would change the inputs of every resource that a user has given the kubeconfig to.
func TestTheKubeconfigHasTheBytesOfTheFirstRelease(t *testing.T) {
	access := Access{Server: "https://api.example.com:6443", CA: strings.Repeat("ca\n", 60), Cert: "cert\n", Key: "key\n"}
	got, err := access.Kubeconfig("demo", "admin")
	if err != nil {
		t.Fatal(err)
	}
	if want, err := os.ReadFile("testdata/kubeconfig-0.1.0.yaml"); got != string(want) || err != nil {
		t.Errorf("got\n%s\nwant\n%s%v", got, want, err)
	}
}
