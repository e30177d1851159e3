package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// deliveryWord asks the stub in internal/etcd/boot to take an agent. The stub has no certificate, so it then opens TLS as
// the client, and checks the deployer's. It sends a stubAnswer, reads a line with the program's SHA-256 and packed size
// and then the program, and sends another stubAnswer once that is on its disk.
const deliveryWord = "AGENT"

// greetingTimeout limits the wait for the first answer. The program itself may take long over a slow link.
const greetingTimeout = 30 * time.Second

type stubAnswer struct {
	// Machine is the architecture, as uname names it.
	Machine string `json:"machine"`
	// Failure says in the first answer why an earlier agent did not stay, and in the second why this one was not stored.
	Failure string `json:"failure"`
}

var architectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// InstallAgent sends the agent to the stub on a machine that has answered with ErrNoAgent.
// If the same build has already failed to start there, it is sent again, and the error says how it failed.
func (d *Dialer) InstallAgent(ctx context.Context, host string, programs Programs) error {
	conn, err := proxy.Dial(ctx, agentAddress(host))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := d.deliver(conn, programs); err != nil {
		// Once ctx has ended, err says only that the connection is closed.
		return fmt.Errorf("sending the agent to %s: %w", host, cmp.Or(ctx.Err(), err))
	}
	return nil
}

func (d *Dialer) deliver(conn net.Conn, programs Programs) error {
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout)) // A closed connection fails below.
	if _, err := io.WriteString(conn, deliveryWord); err != nil {
		return err
	}
	secured := tls.Server(conn, d.stub)
	answers := json.NewDecoder(io.LimitReader(secured, 1<<16))
	var greeting, receipt stubAnswer
	if err := answers.Decode(&greeting); err != nil {
		return err
	}
	_ = conn.SetDeadline(time.Time{})
	program, err := programs(cmp.Or(architectures[greeting.Machine], greeting.Machine))
	if err != nil {
		return err
	}
	packed, err := agentapi.Pack(bytes.NewReader(program.Data))
	if err != nil {
		return err
	}
	if _, err := secured.Write(append(fmt.Appendf(nil, "%s %d\n", program.Build, len(packed)), packed...)); err != nil {
		return err
	}
	if err := answers.Decode(&receipt); err != nil {
		return err
	}
	if receipt.Failure != "" {
		return errors.New(receipt.Failure)
	}
	if strings.Contains(greeting.Failure, program.Build) {
		return fmt.Errorf("it was sent once more, because %s; see `journalctl -u kubetier-agent` on the machine", greeting.Failure)
	}
	return nil
}
