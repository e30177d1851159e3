//go:build linux

package agent

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
)

type identity struct {
	pair      tls.Certificate
	cert, key string
}

// issue makes a CA if there is no issuer.
func issue(t *testing.T, name string, issuer *identity) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.ParseIP(loopback)}, NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	parent, signer := template, any(key)
	if issuer != nil {
		parent, signer = issuer.pair.Leaf, issuer.pair.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(t, err)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(key)
	id := &identity{cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), key: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))}
	id.pair, err = tls.X509KeyPair([]byte(id.cert), []byte(id.key))
	check(t, err)
	return id
}

// serveParameters gives the agent a Parameter Store.
func (a testAgent) serveParameters(parameters map[string]any) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Name string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		value, _ := json.Marshal(parameters[request.Name])
		_ = json.NewEncoder(w).Encode(map[string]any{"Parameter": map[string]string{"Value": string(value)}})
	}))
	a.t.Cleanup(server.Close)
	a.aws = aws.Config{Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: aws.AnonymousCredentials{}}
}

func TestOnlyTheDeployerOfThePeerCAIsAnswered(t *testing.T) {
	a := newTestAgent(t)
	peerCA, otherCA := issue(t, "peers", nil), issue(t, "others", nil)
	parameters := map[string]any{"/tier/settings": boot.Settings{PeerCA: peerCA.cert, ClientCA: otherCA.cert}}
	a.serveParameters(parameters)
	certify := func(machine string) *identity {
		member := issue(t, "kubetier-member", peerCA)
		parameters["/tier/nodes/a"] = boot.Certificates{Machine: machine, Key: member.key, Peer: member.cert, Server: member.cert}
		check(t, a.Fetch(t.Context()))
		return member
	}
	listener, err := net.Listen("tcp", loopback+":0")
	check(t, err)
	defer func() { _ = listener.Close() }()
	go func() { _ = a.serve(listener) }()
	call := func(client *identity) (*x509.Certificate, error) {
		config := &tls.Config{RootCAs: x509.NewCertPool(), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &client.pair, nil }}
		config.RootCAs.AddCert(peerCA.pair.Leaf)
		connection := agentapi.Connection{Address: listener.Addr().String(), HTTP: &http.Client{Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}}
		_, certificate, err := connection.Status(t.Context())
		return certificate, err
	}
	deployer := issue(t, agentapi.Deployer, peerCA)
	saysBlank := func() bool {
		_, err := call(deployer)
		record, _ := errors.AsType[tls.RecordHeaderError](err)
		return string(record.RecordHeader[:]) == agentapi.NoCertificates
	}

	certify("a-i-predecessor")
	if !saysBlank() {
		t.Error("a machine without certificates of its own does not say so")
	}
	a.runMember(1)
	if saysBlank() {
		t.Error("a machine with data says that it has never been a member")
	}
	for range 2 {
		member := certify(a.name)
		if shown, err := call(deployer); err != nil || !shown.Equal(member.pair.Leaf) {
			t.Errorf("the deployer gets the error %v, or an earlier certificate", err)
		}
	}
	_, err = a.disk.launch()
	check(t, errors.Join(err, a.TrustPeerCA(t.Context(), agentapi.PeerTrust{CA: otherCA.cert})))
	if !a.status().RestartDue || a.disk.text(peerTrustFile) != peerCA.cert+otherCA.cert {
		t.Error("etcd is not due to restart with both CAs")
	}
	for name, client := range map[string]*identity{
		"a member": issue(t, "kubetier-member", peerCA), "another CA's deployer": issue(t, agentapi.Deployer, otherCA), "a client with no certificate": {},
	} {
		if _, err := call(client); err == nil {
			t.Errorf("%s is answered", name)
		}
	}
}

func TestARestartWaitsForAllWork(t *testing.T) {
	work := activity{done: make(chan struct{})}
	isDone := func() bool {
		select {
		case <-work.done:
			return true
		default:
			return false
		}
	}
	work.begin()()
	endStage, endUpdate := work.begin(), work.begin()
	work.finish()
	if endUpdate(); isDone() {
		t.Fatal("the agent restarts during an order")
	}
	if endStage(); !isDone() {
		t.Fatal("the agent does not restart")
	}
	work.begin()()
}
