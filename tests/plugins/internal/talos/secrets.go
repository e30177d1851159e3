package talos

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	sidero "github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
)

type object = resource.PropertyMap

func text(s string) resource.PropertyValue   { return resource.NewProperty(s) }
func secret(s string) resource.PropertyValue { return resource.MakeSecret(text(s)) }
func nested(o object) resource.PropertyValue { return resource.NewProperty(o) }
func encode(pem []byte) string               { return base64.StdEncoding.EncodeToString(pem) }

func keyPair(pair *sidero.PEMEncodedCertificateAndKey) resource.PropertyValue {
	return nested(object{"cert": text(encode(pair.Crt)), "key": secret(encode(pair.Key))})
}

// stringAt returns the string at a path of keys, through secrets, or "" if there is none.
func stringAt(o object, path ...resource.PropertyKey) string {
	value := o[path[0]]
	for value.IsSecret() {
		value = value.SecretValue().Element
	}
	switch {
	case len(path) == 1 && value.IsString():
		return value.StringValue()
	case len(path) > 1 && value.IsObject():
		return stringAt(value.ObjectValue(), path[1:]...)
	}
	return ""
}

// newMachineSecrets mirrors secretsBundleTomachineSecrets in pkg/talos/util.go.
func newMachineSecrets(version string, now time.Time) (resource.PropertyValue, error) {
	contract, err := config.ParseContractFromVersion(version)
	if err != nil {
		return resource.PropertyValue{}, err
	}
	bundle, err := secrets.NewBundle(secrets.NewFixedClock(now), contract)
	if err != nil {
		return resource.PropertyValue{}, err
	}
	kubernetes := object{
		"bootstrapToken":            secret(bundle.Secrets.BootstrapToken),
		"secretboxEncryptionSecret": secret(bundle.Secrets.SecretboxEncryptionSecret),
	}
	if aescbc := bundle.Secrets.AESCBCEncryptionSecret; aescbc != "" {
		kubernetes["aescbcEncryptionSecret"] = secret(aescbc)
	}
	return nested(object{
		"cluster":    nested(object{"id": text(bundle.Cluster.ID), "secret": secret(bundle.Cluster.Secret)}),
		"secrets":    nested(kubernetes),
		"trustdinfo": nested(object{"token": secret(bundle.TrustdInfo.Token)}),
		"certs": nested(object{
			"etcd":              keyPair(bundle.Certs.Etcd),
			"k8s":               keyPair(bundle.Certs.K8s),
			"k8sAggregator":     keyPair(bundle.Certs.K8sAggregator),
			"k8sServiceaccount": nested(object{"key": secret(encode(bundle.Certs.K8sServiceAccount.Key))}),
			"os":                keyPair(bundle.Certs.OS),
		}),
	}), nil
}

// newClientConfiguration issues an admin certificate from the state's Talos CA.
func newClientConfiguration(state object, now time.Time) (resource.PropertyValue, error) {
	cert, certErr := base64.StdEncoding.DecodeString(stringAt(state, "machineSecrets", "certs", "os", "cert"))
	key, keyErr := base64.StdEncoding.DecodeString(stringAt(state, "machineSecrets", "certs", "os", "key"))
	if err := errors.Join(certErr, keyErr); err != nil {
		return resource.PropertyValue{}, fmt.Errorf("decoding the Talos CA: %w", err)
	}
	ca := &sidero.PEMEncodedCertificateAndKey{Crt: cert, Key: key}
	admin, err := secrets.NewAdminCertificateAndKey(now, ca, role.MakeSet(role.Admin), constants.TalosAPIDefaultCertificateValidityDuration)
	if err != nil {
		return resource.PropertyValue{}, err
	}
	return nested(object{
		"caCertificate":     text(encode(cert)),
		"clientCertificate": text(encode(admin.Crt)),
		"clientKey":         secret(encode(admin.Key)),
	}), nil
}

// needsRenewal mirrors ModifyPlan: the client certificate is renewed in its last month.
func needsRenewal(state object, now time.Time) (bool, error) {
	data, err := base64.StdEncoding.DecodeString(stringAt(state, "clientConfiguration", "clientCertificate"))
	if err != nil {
		return false, err
	}
	block, _ := pem.Decode(data)
	if block == nil {
		return false, errors.New("the client certificate in the state is not PEM")
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return false, err
	}
	return cert.NotAfter.Before(now.AddDate(0, 1, 0)), nil
}
