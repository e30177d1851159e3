package boot

import (
	"crypto/rand"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the golden file")

func boot(version string, tuning map[string]string) Boot {
	return Boot{
		Key: "a", Parameters: ParameterPath("tier"), Version: version, Architecture: "amd64",
		SHA256: compat.EtcdChecksum(version, "amd64"), Flags: Flags(version, 2048, tuning),
	}
}

// The golden file holds all of the user data but the agent's source, which stands in agent/ as it is sent.
func TestUserDataIsPinned(t *testing.T) {
	var got string
	for _, version := range []string{"3.5.33", "3.6.14"} {
		config, err := CloudConfig(boot(version, nil))
		if err != nil {
			t.Fatal(err)
		}
		got += regexp.MustCompile(`(?m)(\.py\n) +content: \|\n(?: {8}.*\n|\n)*`).ReplaceAllString(string(config), "$1")
	}
	const path = "testdata/user-data.txt"
	if *rewrite {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, _ := os.ReadFile(path); got != string(want) {
		t.Errorf("the user data is now:\n%s", got)
	}
}

func TestTextStaysText(t *testing.T) {
	const text = "a'b\"c $(reboot) %n\n- x: {y}\\"
	config, err := CloudConfig(boot("3.6.14", map[string]string{"auth-token": text}))
	var parsed struct {
		Files []file `yaml:"write_files"`
	}
	var back Boot
	if err == nil {
		err = yaml.Unmarshal(config, &parsed)
	}
	if err == nil {
		err = json.Unmarshal([]byte(parsed.Files[0].Content), &back)
	}
	if err != nil || back.Flags["auth-token"] != text || strings.Count(string(config), "reboot)") != 1 {
		t.Errorf("got %q, %v", back.Flags["auth-token"], err)
	}
}

func TestUserDataSize(t *testing.T) {
	if data, err := UserData(boot("3.6.14", nil)); err != nil || len(data) > MaxUserData-2000 {
		t.Errorf("%d bytes leave users too little room: %v", len(data), err)
	}
	var noise string
	for range 1000 {
		noise += rand.Text()
	}
	if _, err := UserData(boot("3.6.14", map[string]string{"auth-token": noise})); err == nil || !strings.Contains(err.Error(), "AWS allows 16384") {
		t.Errorf("got %v", err)
	}
}

func TestUsersFeatureGatesAddToOurs(t *testing.T) {
	if got := Flags("3.7.4", 1, map[string]string{"feature-gates": "CompactHashCheck=true"})["feature-gates"]; got != "InitialCorruptCheck=true,CompactHashCheck=true" {
		t.Errorf("got %q", got)
	}
}
