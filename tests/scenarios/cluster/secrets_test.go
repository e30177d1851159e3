package cluster_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optpreview"
	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// transcript collects what Pulumi prints, on both of its streams.
type transcript struct {
	sync.Mutex
	strings.Builder
}

func (r *transcript) Write(text []byte) (int, error) {
	r.Lock()
	defer r.Unlock()
	return r.Builder.Write(text)
}

func patchesAreReadable(t *testing.T, s *harness.Stack, config harness.Config, printed *transcript) {
	from := printed.Len()
	s.Configure(config.
		Set("controlPlane.configPatches", []string{"machine: {sysctls: {vm.swappiness: '7'}}"}).
		Set("workerGroups.general.configPatches", []string{"machine: {sysctls: {vm.max_map_count: '262144'}}"}),
	).Preview(optpreview.Diff(), optpreview.ProgressStreams(printed), optpreview.ErrorProgressStreams(printed))
	for _, want := range []string{"vm.swappiness", "vm.max_map_count"} {
		if diff := printed.String()[from:]; !strings.Contains(diff, want) {
			t.Errorf("the diff does not show %s:\n%s", want, diff)
		}
	}
}

// secretsStayPut looks for every key and token of a stack wherever it must not be.
func secretsStayPut(t *testing.T, s *harness.Stack, printed string) {
	outputs := harness.Must(s.Auto.Outputs(t.Context()))(t)
	for name, secret := range map[string]bool{"kubeconfig": true, "talosconfig": true, "etcdClientKey": true, "endpoint": false} {
		if outputs[name].Secret != secret {
			t.Errorf("the output %s: secret is %t", name, !secret)
		}
	}

	secrets := secretsOf(t, s)
	check := func(place, text string, allowed ...string) {
		text, found := unfold(text), map[string]bool{}
		for value, name := range secrets {
			if strings.Contains(text, value) || strings.Contains(text, hex.EncodeToString([]byte(value))) {
				found[name] = true
			}
		}
		for _, name := range allowed {
			if !found[name] {
				t.Errorf("the search misses the %s in %s", name, place)
			}
			delete(found, name)
		}
		if len(found) > 0 {
			t.Errorf("%s holds %v", place, found)
		}
	}
	check("the kubeconfig", s.Text("kubeconfig"), "private key")
	check("Pulumi's output", printed)
	for _, dir := range []string{strings.TrimPrefix(os.Getenv("PULUMI_BACKEND_URL"), "file://"), os.Getenv("PULUMI_HOME"), s.Auto.Workspace().WorkDir()} {
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				check(path, string(harness.Must(os.ReadFile(path))(t)))
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
	}
	for _, m := range s.Lab.Machines() {
		var allowed []string
		if m.Tags["kubetier:tier"] == harness.Worker {
			allowed = []string{"bootstrap token", "trustd token", "discovery secret"}
		}
		check("the user data of "+m.Tags["Name"], string(m.UserData), allowed...)
		check("the console of "+m.Tags["Name"], s.Lab.Logs(m.ID))
	}
	check("the tags", harness.Must(s.Lab.Query("eu-west-1", "ec2", "DescribeTags", nil))(t))
}

var (
	privateKey = regexp.MustCompile(`PRIVATE KEY-----\n([A-Za-z0-9+/=\n]+)-----END`)
	encoded    = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)
)

// secretsOf maps a recognisable piece of each key and token to a description of it.
func secretsOf(t *testing.T, s *harness.Stack) map[string]string {
	var talos map[string]map[string]any
	if err := yaml.Unmarshal([]byte(s.Text("secrets")), &talos); err != nil {
		t.Fatal(err)
	}
	text := func(section, key string) string { return talos[section][key].(string) }
	_, bootstrap, _ := strings.Cut(text("secrets", "bootstraptoken"), ".")
	secrets := map[string]string{
		bootstrap: "bootstrap token", text("trustdinfo", "token"): "trustd token", text("cluster", "secret"): "discovery secret",
		text("secrets", "secretboxencryptionsecret"): "key to Secrets",
	}
	for _, key := range privateKey.FindAllStringSubmatch(unfold(string(harness.Must(s.Auto.Export(t.Context()))(t).Deployment)), -1) {
		// A short key starts with its private part, and an RSA key ends with it.
		lines := strings.Fields(key[1])
		if len(lines) > 4 {
			lines = lines[len(lines)-2:]
		}
		secrets[lines[0]] = "private key"
	}
	// Five keys of Talos's, three clients', two CAs and an admin of the tier, and three members.
	if want := 4 + 14; len(secrets) < want {
		t.Fatalf("found %d secrets in the decrypted state, want at least %d", len(secrets), want)
	}
	return secrets
}

var escapedNewline = regexp.MustCompile(`\\+n`)

// unfold returns a text with all that it holds in gzip, base64 or escaped lines, however deep.
func unfold(text string) string {
	if reader, err := gzip.NewReader(strings.NewReader(text)); err == nil {
		plain, _ := io.ReadAll(reader)
		return unfold(string(plain))
	}
	text = escapedNewline.ReplaceAllString(text, "\n")
	all, seen := bytes.NewBufferString(text), map[string]bool{}
	for _, run := range encoded.FindAllString(text, -1) {
		if plain, err := base64.RawStdEncoding.DecodeString(run); err == nil && !seen[run] {
			seen[run] = true
			fmt.Fprint(all, "\n", unfold(string(plain)))
		}
	}
	return all.String()
}
