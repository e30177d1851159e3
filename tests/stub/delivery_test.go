package stub_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
)

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestTheFirstAgentArrivesAndOutlivesAPowerCut(t *testing.T) {
	m, first := boot(t), build("first")
	check(m.dialer.InstallAgent(t.Context(), m.host, func(architecture string) (client.Program, error) {
		if architecture != runtime.GOARCH {
			t.Errorf("the machine asks for %q", architecture)
		}
		return first, nil
	}))
	m.await(first.Build, func() string { return m.order("confirm") })
	m.await("agent -rwxr-xr-x", m.files)
	m.await("0", m.pythons)
	m.cutPower()
	m.awaitAgent(first, "")
}

func TestTheStubListensAgainIfTheFirstAgentFails(t *testing.T) {
	m, broken := boot(t), script("exit 1")
	check(m.send(broken))
	m.awaitStub()
	expectError(t, m.send(broken), "build "+broken.Build+" exited")
	m.awaitStub()
	check(m.send(build("good")))
	m.awaitAgent(build("good"), "")
}

func TestStalledAndStrayConnectionsDoNotHoldUpTheDeployer(t *testing.T) {
	m := boot(t)
	for _, text := range []string{"", "AG", "AGENT", "AGENT and no TLS", "\x16\x03\x01\xff\xff", "GET / HTTP/1.1\r\n\r\n"} {
		must(io.WriteString(m.dial(), text))
	}
	unbuilt := errors.New("there is no such build")
	err := m.dialer.InstallAgent(t.Context(), m.host, func(string) (client.Program, error) { return client.Program{}, unbuilt })
	if !errors.Is(err, unbuilt) {
		t.Errorf("got %v", err)
	}
	check(m.send(build("first")))
	m.awaitAgent(build("first"), "")
}

func TestTheStubRefusesADamagedProgram(t *testing.T) {
	m := boot(t)
	expectError(t, m.send(client.Program{Build: build("a").Build, Data: build("b").Data}), "another SHA-256")
	m.await("", m.files)
	m.awaitStub()
}

func TestTheStubTalksOnlyToItsDeployer(t *testing.T) {
	m := boot(t)
	for _, c := range []struct {
		who, name string
		ca        client.Authority
		validFor  time.Duration
		accepted  bool
	}{
		{"the deployer", agentapi.Deployer, m.ca, time.Hour, true},
		{"a member", "a.etcd.demo.internal", m.ca, time.Hour, false},
		{"another tier's deployer", agentapi.Deployer, newAuthority(), time.Hour, false},
		{"an expired deployer", agentapi.Deployer, m.ca, -time.Minute, false},
	} {
		ca, key := must(tls.X509KeyPair([]byte(c.ca.Cert), []byte(c.ca.Key))), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
		cert := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
			Subject: pkix.Name{CommonName: c.name}, DNSNames: []string{c.name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(c.validFor),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		}, ca.Leaf, key.Public(), ca.PrivateKey))
		conn := m.dial()
		must(io.WriteString(conn, "AGENT"))
		err := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}).Handshake()
		if (err == nil) != c.accepted {
			t.Errorf("the handshake of %s gave %v", c.who, err)
		}
	}
}

func TestAMachineWithDataNeverSaysThatItIsNew(t *testing.T) {
	m := boot(t)
	check(os.MkdirAll(m.path("etcd/member"), 0o700))
	if _, err := m.dialer.Agent(t.Context(), m.host); err == nil || errors.Is(err, client.ErrNoCertificates) {
		t.Errorf("got %v", err)
	}
}

func TestAnUpdateStaysOnceItIsConfirmed(t *testing.T) {
	m, next := bootWith(t, build("old")), build("new")
	m.update(next)
	m.awaitAgent(next, "")
	m.order("confirm")
	m.await("agent -rwxr-xr-x", m.files)
	m.await("0", m.pythons)
	m.cutPower()
	m.awaitAgent(next, "")
}

func TestADamagedUpdateIsNotStored(t *testing.T) {
	m := bootWith(t, build("old"))
	expectError(t, errors.New(m.update(client.Program{Build: build("a").Build, Data: build("b").Data})), "arrived with the SHA-256")
	m.await("agent -rwxr-xr-x", m.files)
}

func TestAFailedTrialBringsTheOldBuildBack(t *testing.T) {
	const exited = "exited or lost power before a deployer reached it"
	overdue := fmt.Sprintf("was not reached by a deployer within %d s", shortTrial)
	// No processor has this value of an ELF header's machine field, so no emulator steps in.
	foreign := build("foreign").Data
	foreign[18], foreign[19] = 0xff, 0x7f
	for name, c := range map[string]struct {
		program client.Program
		reason  string
	}{
		"crash":                {script("exit 1"), exited},
		"power cut":            {build("new"), exited},
		"another architecture": {program(foreign), "cannot be run: Exec format error"},
		"hang":                 {script("trap '' TERM; exec tail -f /dev/null"), overdue},
		"no deployer":          {build("new"), overdue},
	} {
		t.Run(name, func(t *testing.T) {
			old := build("old")
			m := bootWith(t, old)
			if c.reason == overdue {
				m.trialSeconds.Store(shortTrial)
			}
			m.update(c.program)
			if name == "power cut" {
				m.awaitAgent(c.program, "")
				m.cutPower()
			}
			failure := "build " + c.program.Build + " " + c.reason
			m.awaitAgent(old, failure)
			m.await("0", m.pythons)

			// A deployer that reaches the old build does not confirm the failed one.
			m.order("confirm")
			m.cutPower()
			m.awaitAgent(old, failure)

			m.trialSeconds.Store(longTrial)
			m.update(build("fixed"))
			m.awaitAgent(build("fixed"), "")
		})
	}
}
