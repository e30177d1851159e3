package boot

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the golden file")

func boot(version string, tuning map[string]string) Boot {
	return Boot{
		Key: "a", Parameters: ParameterPath("tier"), Version: version, Architecture: "amd64",
		SHA256: compat.EtcdChecksum(version, "amd64"), Flags: Flags(version, 2048, tuning),
	}
}

// The golden file holds all of the user data but the stub, which stands in stub.py as it is sent.
func TestUserDataIsPinned(t *testing.T) {
	var got string
	for _, version := range []string{"3.5.33", "3.6.14"} {
		config, err := CloudConfig(boot(version, nil), "THE PEER CA\n")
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
	config, err := CloudConfig(boot("3.6.14", map[string]string{"auth-token": text}), "")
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

// peerCA returns a certificate like the one that a tier has the tls provider make.
func peerCA(t *testing.T) string {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kubetier etcd peer CA"}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(30, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func noise(size int) (text string) {
	for len(text) < size {
		text += rand.Text()
	}
	return text[:size]
}

func TestUserDataIsUnder4KB(t *testing.T) {
	for _, version := range []string{"3.5.33", "3.6.14"} {
		machine := boot(version, nil)
		machine.Key = strings.ToLower(noise(names.MaxLabel))
		data, err := UserData(machine, peerCA(t))
		if t.Logf("etcd %s: %d bytes", version, len(data)); err != nil || len(data) >= 4000 {
			t.Errorf("that is too much, or failed: %v", err)
		}
	}
}

func TestCheckSizeAcceptsOnlyWhatFitsWithTheCA(t *testing.T) {
	ca, text, largest := peerCA(t), noise(30000), 0
	for size := 15000; size < len(text); size += 100 {
		machine := boot("3.6.14", map[string]string{"auth-token": text[:size]})
		if err := CheckSize(machine); err != nil {
			if !strings.Contains(err.Error(), "AWS allows 16384") {
				t.Error(err)
			}
			break
		}
		data, _ := UserData(machine, ca)
		largest = len(data)
	}
	if largest > MaxUserData || largest < MaxUserData-400 {
		t.Errorf("the largest user data that passes has %d bytes, and AWS allows %d", largest, MaxUserData)
	}
}

func TestUsersFeatureGatesAddToOurs(t *testing.T) {
	if got := Flags("3.7.4", 1, map[string]string{"feature-gates": "CompactHashCheck=true"})["feature-gates"]; got != "InitialCorruptCheck=true,CompactHashCheck=true" {
		t.Errorf("got %q", got)
	}
}
