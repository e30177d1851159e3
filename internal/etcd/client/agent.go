package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"

	"github.com/kubetier/pulumi-kubetier/internal/aws/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// Verb names an order. It is the last part of the order's path in the agent's /v1 protocol (boot/agent/main.py).
type Verb string

// The orders that an agent takes.
const (
	// Fetch reads the tier's settings and the machine's certificates from Parameter Store.
	Fetch Verb = "fetch"
	// TrustPeerCA sets the second CA that the member accepts peers from, and the chain that it shows to them.
	TrustPeerCA Verb = "welcome"
	// Start founds a cluster or joins one. The agent refuses it if the machine holds data.
	Start Verb = "start"
	// Restart starts etcd with the data that it has.
	Restart Verb = "restart"
	// Drain stops etcd gracefully, which sends its clients to other members. systemd then starts it again.
	Drain Verb = "drain"
	// Reset stops etcd and moves its data aside.
	Reset Verb = "reset"
	// Snapshot uploads a snapshot, and answers with its name.
	Snapshot Verb = "snapshot"
	// Stage fetches and verifies the data for a restore, and answers with its name.
	Stage Verb = "stage"
	// Position answers with the term and index at which the member's log ends, as text that sorts.
	Position Verb = "position"
	// Restore founds a new cluster on the staged data.
	Restore Verb = "restore"
)

// Order is the body of an order.
type Order map[string]string

// AgentAPI gives orders to the agent of one machine.
type AgentAPI interface {
	// Do gives an order. It returns the answer of Snapshot, Stage or Position.
	Do(ctx context.Context, verb Verb, order Order) (string, error)
}

// Agent is the way to a machine's agent, and the status that the agent reported.
type Agent struct {
	AgentAPI `json:"-"`

	Name      string `json:"name"`
	Key       string `json:"key"`
	PrivateIP string `json:"privateIp"`
	// State is one of the states in package plan.
	State  string `json:"state"`
	Detail string `json:"detail"`
	// Uptime is how many seconds etcd has been running.
	Uptime float64 `json:"uptime"`
	// Restored identifies the restore that the member's data comes from, and Staged one that it is about to found.
	Restored string `json:"restored"`
	Staged   string `json:"staged"`
	// RestartDue says that etcd started before the CAs of its peers last changed.
	RestartDue bool `json:"restartDue"`
	// BackupError says why the last snapshot on this machine failed, if it did.
	BackupError string `json:"backupError"`
	// Certificate is the peer certificate that the machine uses.
	Certificate *x509.Certificate `json:"-"`
}

// ErrNoCertificates is the answer of a machine that has had no certificates, and so has never been a member.
var ErrNoCertificates = errors.New("it has no certificates yet")

// Agent asks the machine at an address for its status.
func (d *Dialer) Agent(ctx context.Context, host string) (*Agent, error) {
	api := &agentHTTP{address: net.JoinHostPort(host, strconv.Itoa(firewall.EtcdAgentPort))}
	api.client = &http.Client{Transport: &http.Transport{
		TLSClientConfig: d.agent, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return proxy.Dial(ctx, address)
		},
	}}
	agent := &Agent{AgentAPI: api}
	var err error
	if agent.Certificate, err = api.post(ctx, "status", Order{}, agent); err != nil {
		// Without a certificate the agent cannot speak TLS, and answers the handshake with this word.
		var record tls.RecordHeaderError
		if errors.As(err, &record) && string(record.RecordHeader[:]) == "BLANK" {
			return nil, ErrNoCertificates
		}
		return nil, kube.ExplainDial(api.address, err)
	}
	api.machine = agent.Name
	return agent, nil
}

type agentHTTP struct {
	address string
	client  *http.Client
	// machine goes into every order. An address can pass to another machine, which then refuses the order.
	machine string
}

func (a *agentHTTP) Do(ctx context.Context, verb Verb, order Order) (string, error) {
	body := Order{"machine": a.machine}
	maps.Copy(body, order)
	var answer struct{ Name string }
	if _, err := a.post(ctx, string(verb), body, &answer); err != nil {
		return "", fmt.Errorf("%s on %s: %w", verb, a.machine, err)
	}
	return answer.Name, nil
}

func (a *agentHTTP) post(ctx context.Context, verb string, order Order, answer any) (*x509.Certificate, error) {
	body, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+a.address+"/v1/"+verb, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		failure := struct{ Error string }{response.Status}
		_ = json.NewDecoder(response.Body).Decode(&failure) // The status stands in for a body that cannot be read.
		return nil, errors.New(failure.Error)
	}
	return response.TLS.PeerCertificates[0], json.NewDecoder(response.Body).Decode(answer)
}
