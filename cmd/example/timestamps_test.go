package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/encoding"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	pulumiconfig "github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func stackFileWith(restoreFrom string) []byte {
	return []byte(`config:
  aws:region: eu-west-1
  kubetier-example:cluster:
    name: demo
    adminCidrs: [203.0.113.0/24]
    network: {zones: [eu-west-1a]}
    etcd:
      version: 3.6.14
      nodes: {a: {zone: eu-west-1a}}
      restoreFrom: ` + restoreFrom + "\n")
}

// restoreFromIn runs the example on a stack file that Pulumi's own code has read, and returns the Membership's restoreFrom.
// The project's folder holds onDisk.
func restoreFromIn(t *testing.T, used, onDisk []byte) (string, error) {
	t.Helper()
	var file struct{ Config pulumiconfig.Map }
	if err := encoding.YAML.Unmarshal(used, &file); err != nil {
		t.Fatal(err)
	}
	values, err := file.Config.Decrypt(pulumiconfig.NopDecrypter)
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	if err := os.WriteFile(filepath.Join(root, "Pulumi.test.yaml"), onDisk, 0o600); err != nil {
		t.Fatal(err)
	}
	c := &cloud{made: map[string]resource.PropertyMap{}}
	err = pulumi.RunErr(run, pulumi.WithMocks("kubetier-example", "test", c), func(info *pulumi.RunInfo) {
		info.RootDirectory, info.Config = root, map[string]string{configKey: values[pulumiconfig.MustParseKey(configKey)]}
	})
	for name, made := range c.made {
		if strings.HasSuffix(name, "EtcdMembership demo") {
			return made["restoreFrom"].StringValue(), err
		}
	}
	return "", err
}

func TestUnquotedTimesAndRevisionsArriveAsTyped(t *testing.T) {
	for _, typed := range []string{
		"2026-03-01T14:30:00Z", "2026-03-01T14:30:00.25+01:00", "2026-03-01T14:30:00-05:30", "4711", "180000000000001", "revision 4711",
	} {
		if got, err := restoreFromIn(t, stackFileWith(typed), stackFileWith(typed)); got != typed || err != nil {
			t.Errorf("%s arrives as %q, %v", typed, got, err)
		}
	}
}

func TestAnUnquotedTimeWithoutAnOffsetIsRefused(t *testing.T) {
	for _, typed := range []string{"2026-03-01T14:30:00", "2026-03-01 14:30:00", "2026-03-01 14:30:00.5", "2026-03-01"} {
		got, err := restoreFromIn(t, stackFileWith(typed), stackFileWith(typed))
		if got != "" || err == nil || !strings.Contains(err.Error(), `etcd.restoreFrom: "`+typed+`" `) || !strings.Contains(err.Error(), "offset") {
			t.Errorf("%s arrives as %q, %v; want a mistake that asks for an offset", typed, got, err)
		}
	}
}

func TestAStackFileThatIsNotInUseIsIgnored(t *testing.T) {
	const typed = "2026-03-01T14:30:00Z"
	for _, onDisk := range [][]byte{stackFileWith("2026-03-01 09:00:00"), []byte("["), nil} {
		if got, err := restoreFromIn(t, stackFileWith(typed), onDisk); got != typed || err != nil {
			t.Errorf("beside %q, %s arrives as %q, %v", onDisk, typed, got, err)
		}
	}
}
