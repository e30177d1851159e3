package scenarios_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// recording is the state of a stack that an earlier build made in a lab. Its keys are those of that lab only.
type recording struct {
	At    time.Time
	State apitype.UntypedDeployment
}

// Users upgrade the package and run `pulumi up` with the config that they had. With RECORD=1, which `make record`
// sets, the test first brings the stacks up and records them.
func TestUpgradeKeepsEveryResource(t *testing.T) {
	inTurn(t)
	for _, topology := range []string{"tier", "stacked"} {
		t.Run(topology, func(t *testing.T) {
			t.Parallel()
			labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
				base := filepath.Join("testdata", "recorded", topology)
				if os.Getenv("RECORD") != "" {
					recordStack(t, l, base, topology == "tier")
					return
				}
				s := harness.Example(t, l, harness.LoadConfig(t, base+".yaml"))
				importRecording(t, s, base+".json")

				preview := s.Preview()
				for _, change := range preview.Changes {
					if change.Op != apitype.OpCreate && change.Op != apitype.OpUpdate {
						t.Errorf("an upgrade would %s; if that is meant, run `make record`", change)
					}
				}
				if len(preview.Of("kubetier:index:ControlPlane")) > 0 {
					t.Errorf("the preview did not start from the recorded state: %v", preview.Changes)
				}
			})
		})
	}
}

func recordStack(t *testing.T, l *labtest.Lab, base string, tier bool) {
	config := harness.ExampleConfig(t).
		Delete("etcd.nodes.b", "etcd.nodes.c", "controlPlane.nodes.b", "workerGroups.general.nodes.b").
		Set("network.zones", []string{"eu-west-1a"})
	if tier {
		// The archive's checksum is in the user data, and another checkout builds another archive.
		url, sha256 := l.Archive("3.6.14")
		config = config.Set("etcd.version", "3.6.14").Set("etcd.archive", map[string]any{"url": url, "sha256": sha256}).
			Set("etcd.loadBalancer", true).SetYAML("etcd.alarms", "{}").SetYAML("controlPlane.aws", "{cloudController: true, volumes: true}").
			SetYAML("workerGroups.batch", "{pool: {minSize: 1, maxSize: 2}, configPatches: [{machine: {sysctls: {vm.swappiness: '7'}}}]}")
	} else {
		config = config.Delete("etcd")
	}
	s := harness.Example(t, l, config)
	s.Up()
	var state apitype.UntypedDeployment
	// Unlike the Automation API's export, this keeps secrets encrypted.
	exported := harness.Shell(t, s.Auto.Workspace().WorkDir(), "pulumi stack export --stack "+labtest.Stack)
	if err := json.Unmarshal([]byte(exported), &state); err != nil {
		t.Fatal(err)
	}
	text := must(json.MarshalIndent(recording{time.Now().UTC().Truncate(time.Second), state}, "", " "))(t)
	for path, content := range map[string][]byte{base + ".yaml": config.YAML(), base + ".json": sourcePositions.ReplaceAll(text, nil)} {
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

var (
	// sourcePositions hold the recording computer's paths.
	sourcePositions = regexp.MustCompile(`,\s*"stackTrace": \[[^\]]*\]|,\s*"sourcePosition": "[^"]*"`)
	validityEnd     = regexp.MustCompile(`"validityEndTime": "[^"]*"`)
)

func importRecording(t *testing.T, s *harness.Stack, path string) {
	t.Helper()
	var recorded recording
	if err := json.Unmarshal(must(os.ReadFile(path))(t), &recorded); err != nil {
		t.Fatal(err)
	}
	// Certificates are replaced when they grow old, so they are made as young as they were.
	recorded.State.Deployment = validityEnd.ReplaceAllFunc(recorded.State.Deployment, func(property []byte) []byte {
		was := strings.Split(string(property), `"`)[3]
		end := must(time.Parse(time.RFC3339, was))(t).Add(time.Since(recorded.At))
		return []byte(strings.Replace(string(property), was, end.Format(time.RFC3339), 1))
	})
	if err := s.Auto.Import(t.Context(), recorded.State); err != nil {
		t.Fatal(err)
	}
}
