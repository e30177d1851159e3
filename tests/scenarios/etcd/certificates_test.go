package etcd_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

// renewCertificates changes the certificates' lifetime, and checks that the same machines serve the new ones.
func renewCertificates(tier *etcdtier.Tier, days int) {
	tier.T.Helper()
	if launched := tier.Change("renew certificates", tier.Config.Set("etcd.certificateDays", days)).Of(harness.InstanceType); len(launched) > 0 {
		tier.T.Errorf("renewal touched %v", launched)
	}
	for key, member := range tier.Output("etcdMembers").(map[string]any) {
		expires, err := time.Parse(time.RFC3339, member.(map[string]any)["certificateExpires"].(string))
		if err != nil || time.Until(expires).Round(24*time.Hour) != time.Duration(days)*24*time.Hour {
			tier.T.Errorf("%s's certificate expires %v (%v), want in %d days", key, expires, err, days)
		}
		if served, err := served(tier, tier.Machine(harness.Etcd, key)); err != nil || !served.NotAfter.Equal(expires.Truncate(time.Second)) {
			tier.T.Errorf("%s does not serve the certificate that expires %v: %v", key, expires, err)
		}
	}
}

func served(tier *etcdtier.Tier, m labtest.Machine) (*x509.Certificate, error) {
	config := tier.EtcdTLS()
	config.NextProtos = []string{"h2"}
	conn, err := tls.Dial("tcp", strings.TrimPrefix(harness.Endpoint(m), "https://"), config)
	if err != nil {
		return nil, err
	}
	return conn.ConnectionState().PeerCertificates[0], conn.Close()
}

// expireCertificates leaves the tier as years without a `pulumi up` would: the certificates on the machines and in
// their parameters have expired, and after a restart the members cannot reach each other.
func expireCertificates(tier *etcdtier.Tier) {
	tier.T.Helper()
	stored := storedOutputs(tier)
	for _, key := range tier.Keys {
		parameter := stored["aws:ssm/parameter:Parameter demo.node."+key]
		var node map[string]string
		if err := json.Unmarshal([]byte(parameter["value"]), &node); err != nil {
			tier.T.Fatal(err)
		}
		for purpose, ca := range map[string]string{"server": "client", "peer": "peer"} {
			node[purpose] = expired(tier, node[purpose], stored["tls:index/selfSignedCert:SelfSignedCert demo.ca."+ca]["certPem"],
				stored["tls:index/privateKey:PrivateKey demo.ca."+ca]["privateKeyPem"])
		}
		value, _ := json.Marshal(node)
		body, _ := json.Marshal(map[string]any{"Name": parameter["name"], "Value": string(value), "Type": "SecureString", "Overwrite": true})
		tier.CallAWS("ssm", "POST", "/", body, "X-Amz-Target", "AmazonSSM.PutParameter", "Content-Type", "application/x-amz-json-1.1")
	}
	// The machines fetch them on their own timer.
	for _, m := range tier.Machines(harness.Etcd) {
		tier.Eventually("an expired certificate on "+m.ID, func(context.Context) error {
			var invalid x509.CertificateInvalidError
			if _, err := served(tier, m); !errors.As(err, &invalid) || invalid.Reason != x509.Expired {
				return fmt.Errorf("the handshake gives: %v", err)
			}
			return nil
		})
	}
	for _, m := range tier.Machines(harness.Etcd) {
		tier.Shell(m, "systemctl kill -s KILL etcd")
	}
}

func expired(tier *etcdtier.Tier, certPEM, caPEM, caKeyPEM string) string {
	block, _ := pem.Decode([]byte(certPEM))
	cert, errCert := x509.ParseCertificate(block.Bytes)
	ca, errCA := tls.X509KeyPair([]byte(caPEM), []byte(caKeyPEM))
	if err := errors.Join(errCert, errCA); err != nil {
		tier.T.Fatal(err)
	}
	cert.NotBefore, cert.NotAfter = ca.Leaf.NotBefore, ca.Leaf.NotBefore.Add(time.Second)
	der, err := x509.CreateCertificate(rand.Reader, cert, ca.Leaf, cert.PublicKey, ca.PrivateKey)
	if err != nil {
		tier.T.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// storedOutputs returns every resource's text outputs, decrypted, by "type name".
func storedOutputs(tier *etcdtier.Tier) map[string]map[string]string {
	exported, err := tier.Auto.Export(tier.T.Context())
	var state apitype.DeploymentV3
	if err == nil {
		err = json.Unmarshal(exported.Deployment, &state)
	}
	if err != nil {
		tier.T.Fatal(err)
	}
	stored := map[string]map[string]string{}
	for _, r := range state.Resources {
		outputs := map[string]string{}
		for name, value := range r.Outputs {
			text, _ := value.(string)
			if secret, ok := value.(map[string]any); ok {
				_ = json.Unmarshal([]byte(fmt.Sprint(secret["plaintext"])), &text) // Anything but text stays empty.
			}
			outputs[name] = text
		}
		stored[string(r.Type)+" "+r.URN.Name()] = outputs
	}
	return stored
}
