package config

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"go.yaml.in/yaml/v4"
)

// Secrets holds a cluster's CAs, keys and tokens.
type Secrets = secrets.Bundle

// KeyPair is a certificate and its key, in PEM.
type KeyPair = x509.PEMEncodedCertificateAndKey

// ParseSecrets reads the form that `talosctl gen secrets` writes. Its errors never quote the text.
func ParseSecrets(text string) (*Secrets, error) {
	bundle := &Secrets{}
	if yaml.Unmarshal([]byte(normalizeText(text)), bundle) != nil {
		return nil, errors.New("is not a Talos secrets file; give the contents of the secrets.yaml that `talosctl gen secrets` writes")
	}
	if err := bundle.Validate(); err != nil {
		return nil, fmt.Errorf("is incomplete (%s); give the whole secrets.yaml that `talosctl gen secrets` writes", oneLine(err))
	}
	return bundle, nil
}

// FormatSecrets writes the form that ParseSecrets reads.
func FormatSecrets(bundle *Secrets) (string, error) {
	text, err := yaml.Marshal(bundle)
	return string(text), err
}

// SameSecrets reports whether two secrets files hold the same values, however they are laid out.
func SameSecrets(a, b string) bool {
	x, errX := ParseSecrets(a)
	y, errY := ParseSecrets(b)
	return errX == nil && errY == nil && reflect.DeepEqual(x, y)
}

// PlaceholderSecrets returns dummy values to use in place of secrets that do not exist yet or must not be shown.
func PlaceholderSecrets() *Secrets {
	const token = "redact.redactedredacted"
	return &Secrets{
		Cluster:    &secrets.Cluster{ID: redacted, Secret: redacted},
		Secrets:    &secrets.Secrets{BootstrapToken: token, SecretboxEncryptionSecret: redacted},
		TrustdInfo: &secrets.TrustdInfo{Token: token},
		Certs: &secrets.Certs{
			OS: placeholderPair(), K8s: placeholderPair(), K8sAggregator: placeholderPair(), Etcd: placeholderPair(),
			K8sServiceAccount: &x509.PEMEncodedKey{Key: []byte(redacted)},
		},
	}
}

const redacted = "redacted"

func placeholderPair() *KeyPair { return &KeyPair{Crt: []byte(redacted), Key: []byte(redacted)} }
