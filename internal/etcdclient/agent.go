package etcdclient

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

	"github.com/kubetier/pulumi-kubetier/internal/firewall"
	"github.com/kubetier/pulumi-kubetier/internal/kube"
	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// Agent is what the agent of a machine reported, and the way to give it orders.
type Agent struct {
	Name      string `json:"name"`
	Key       string `json:"key"`
	PrivateIP string `json:"privateIp"`
	// State is one of the states in package membership.
	State  string `json:"state"`
	Detail string `json:"detail"`
	// Uptime is how many seconds etcd has been running.
	Uptime  float64 `json:"uptime"`
	Version string  `json:"version"`
	// Restored identifies the restore that the member's data comes from, and Staged one that it is about to found.
	Restored string `json:"restored"`
	Staged   string `json:"staged"`
	// RestartDue says that etcd started before the CAs of its peers last changed.
	RestartDue bool `json:"restartDue"`
	// Backup and BackupError are the newest snapshot and the last failure that this machine knows of.
	Backup      string `json:"backup"`
	BackupError string `json:"backupError"`
	// Certificate is the peer certificate that the machine uses.
	Certificate *x509.Certificate `json:"-"`

	address string
	client  *http.Client
}

// ErrBlank is the answer of a machine that has had no certificates, and so has never been a member.
var ErrBlank = errors.New("it has no certificates yet")

// Order is the body of an order.
type Order map[string]string

// Agent asks the machine at an address for its status.
func (d *Dialer) Agent(ctx context.Context, host string) (*Agent, error) {
	agent := &Agent{address: net.JoinHostPort(host, strconv.Itoa(firewall.EtcdAgentPort))}
	agent.client = &http.Client{Transport: &http.Transport{
		TLSClientConfig: d.agent, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return proxy.Dial(ctx, address)
		},
	}}
	var err error
	if agent.Certificate, err = agent.post(ctx, "status", Order{}, agent); err != nil {
		var record tls.RecordHeaderError
		if errors.As(err, &record) && string(record.RecordHeader[:]) == "BLANK" {
			return nil, ErrBlank
		}
		return nil, kube.ExplainDial(agent.address, err)
	}
	return agent, nil
}

// Do gives one of the orders in etcdnode/agent/main.py. It returns the name in the answer, if any.
func (a *Agent) Do(ctx context.Context, verb string, order Order) (string, error) {
	body := Order{"machine": a.Name}
	maps.Copy(body, order)
	var answer struct{ Name string }
	if _, err := a.post(ctx, verb, body, &answer); err != nil {
		return "", fmt.Errorf("%s on %s: %w", verb, a.Name, err)
	}
	return answer.Name, nil
}

func (a *Agent) post(ctx context.Context, verb string, order Order, answer any) (*x509.Certificate, error) {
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
