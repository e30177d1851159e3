package labtest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// Policies returns the documents of the checkout's policies folder that match the names, such as "cluster" or "*".
func Policies(t testing.TB, names ...string) (documents []json.RawMessage) {
	t.Helper()
	for _, name := range names {
		paths, _ := filepath.Glob(filepath.Join(Checkout(t), "policies", name+".json"))
		if len(paths) == 0 {
			t.Fatalf("there is no policies/%s.json", name)
		}
		for _, path := range paths {
			document, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			documents = append(documents, document)
		}
	}
	return documents
}

// LimitDeployer makes the AWS API refuse each call of Pulumi's that the policy documents do not allow. The test then fails
// at its end if any was refused, even one whose error the provider ignored. The test's own calls are not limited.
func (l *Lab) LimitDeployer(documents ...json.RawMessage) {
	l.t.Helper()
	l.must(l.lab.Call("SetDeployerPolicy", model.DeployerPolicy{Documents: documents, Enforced: true}, nil))
	l.t.Cleanup(func() {
		if denials := l.deployerDenials(); denials != "" {
			l.t.Errorf("the deployer was denied:\n%s", denials)
		}
	})
}

// FailDeployer makes the AWS API refuse Pulumi's calls of one action, such as ec2:RunInstances, while a function runs.
func (l *Lab) FailDeployer(action string, during func()) {
	l.t.Helper()
	l.must(l.lab.Call("FailDeployer", action, nil))
	during()
	l.must(l.lab.Call("FailDeployer", "", nil))
}

// watchDeployer makes a test print the rights that Pulumi used and no document in the policies folder gives.
func (l *Lab) watchDeployer() {
	l.t.Helper()
	l.must(l.lab.Call("SetDeployerPolicy", model.DeployerPolicy{Documents: Policies(l.t, "*")}, nil))
	l.t.Cleanup(func() {
		if denials := l.deployerDenials(); denials != "" {
			l.t.Logf("the deployer's policy lacks:\n%s", denials)
		}
	})
}

func (l *Lab) deployerDenials() string {
	var denials []string
	l.must(l.lab.Call("DeployerDenials", control.None{}, &denials))
	return strings.Join(denials, "\n")
}
