// Package api talks to the Talos API of one machine at a time. It honours the proxy variables.
package api

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	cosiapi "github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	cosiclient "github.com/cosi-project/runtime/pkg/state/protobuf/client"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// Port is the Talos API's port.
const Port = constants.ApidPort

// Client is a connection to one machine.
type Client struct {
	conn    *grpc.ClientConn
	machine machineapi.MachineServiceClient
}

// Dial prepares a connection to host:port. It connects on first use.
func Dial(address string, config *tls.Config) (*Client, error) {
	conn, err := grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(credentials.NewTLS(config)),
		grpc.WithContextDialer(proxy.Dial),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(constants.GRPCMaxMessageSize)))
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn, machine: machineapi.NewMachineServiceClient(conn)}, nil
}

// MaintenanceTLS returns the settings for a machine that has no config yet. Its certificate is self-signed, so there is
// nothing to verify it against. The only check is that the machine does not already belong to a cluster.
func MaintenanceTLS() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		if !InMaintenance(state.PeerCertificates[0]) {
			return errors.New("the machine is not in maintenance mode")
		}
		return nil
	}}
}

// InMaintenance reports whether a Talos API certificate is that of a machine that waits for its config.
func InMaintenance(certificate *x509.Certificate) bool {
	return certificate.Subject.CommonName == constants.MaintenanceServiceCommonName ||
		slices.Contains(certificate.DNSNames, constants.MaintenanceServiceCommonName)
}

// Certificate returns the certificate that host:port presents, unverified. It sends no request.
func Certificate(ctx context.Context, address string) (*x509.Certificate, error) {
	raw, err := proxy.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(raw, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}})
	defer func() { _ = conn.Close() }()
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	return conn.ConnectionState().PeerCertificates[0], nil
}

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() }

func (c *Client) resources() state.State {
	return state.WrapCore(cosiclient.NewAdapter(cosiapi.NewStateClient(c.conn)))
}

// Hostname returns the machine's short name, which Talos gives its etcd member.
func (c *Client) Hostname(ctx context.Context) (string, error) {
	status, err := safe.StateGetByID[*network.HostnameStatus](ctx, c.resources(), network.HostnameID)
	if err != nil {
		return "", err
	}
	return status.TypedSpec().Hostname, nil
}

// Config returns the machine config that the machine runs.
func (c *Client) Config(ctx context.Context) (string, error) {
	active, err := safe.StateGetByID[*configres.MachineConfig](ctx, c.resources(), configres.ActiveID)
	if err != nil {
		return "", err
	}
	text, err := active.Provider().Bytes()
	return string(text), err
}

// Mode says whether a machine reboots to take a config.
type Mode = machineapi.ApplyConfigurationRequest_Mode

// If Talos finds that a change needs a reboot, Auto reboots and NoReboot fails. Reboot always reboots.
const (
	Auto     = machineapi.ApplyConfigurationRequest_AUTO
	NoReboot = machineapi.ApplyConfigurationRequest_NO_REBOOT
	Reboot   = machineapi.ApplyConfigurationRequest_REBOOT
)

// Apply sends a machine config.
func (c *Client) Apply(ctx context.Context, config string, mode Mode) error {
	_, err := c.machine.ApplyConfiguration(ctx, &machineapi.ApplyConfigurationRequest{Data: []byte(config), Mode: mode})
	return err
}

// DryRun returns the mode in which the machine would take a config, Reboot or NoReboot, or its refusal.
func (c *Client) DryRun(ctx context.Context, config string) (Mode, error) {
	reply, err := c.machine.ApplyConfiguration(ctx, &machineapi.ApplyConfigurationRequest{Data: []byte(config), Mode: Auto, DryRun: true})
	if err != nil {
		return Auto, err
	}
	message, err := only(reply.GetMessages())
	return message.GetMode(), err
}

// Refused reports whether an error from Apply or DryRun means that the machine will never take that config.
func Refused(err error) bool { return status.Code(err) == codes.InvalidArgument }

// Bootstrap founds an etcd cluster on the machine. A machine that already has etcd data is left as it is.
func (c *Client) Bootstrap(ctx context.Context) error {
	_, err := c.machine.Bootstrap(ctx, &machineapi.BootstrapRequest{})
	return except(codes.AlreadyExists, err)
}

// Shutdown powers the machine off without draining it.
func (c *Client) Shutdown(ctx context.Context) error {
	_, err := c.machine.Shutdown(ctx, &machineapi.ShutdownRequest{Force: true})
	return err
}

// EtcdMember is an entry of etcd's member list.
type EtcdMember = machineapi.EtcdMember

// EtcdMembers returns the member list of the machine's own etcd. It fails if that member has no leader.
func (c *Client) EtcdMembers(ctx context.Context) ([]*EtcdMember, error) {
	reply, err := c.machine.EtcdMemberList(ctx, &machineapi.EtcdMemberListRequest{QueryLocal: true})
	if err != nil {
		return nil, err
	}
	message, err := only(reply.GetMessages())
	return message.GetMembers(), err
}

// EtcdStatus is what an etcd member says about itself.
type EtcdStatus = machineapi.EtcdMemberStatus

// EtcdStatus returns the status of the machine's own etcd.
func (c *Client) EtcdStatus(ctx context.Context) (*EtcdStatus, error) {
	reply, err := c.machine.EtcdStatus(ctx, &emptypb.Empty{})
	if err != nil {
		return nil, err
	}
	message, err := only(reply.GetMessages())
	return message.GetMemberStatus(), err
}

// ForfeitLeadership moves etcd's leadership to another member, if this machine has it.
func (c *Client) ForfeitLeadership(ctx context.Context) error {
	_, err := c.machine.EtcdForfeitLeadership(ctx, &machineapi.EtcdForfeitLeadershipRequest{})
	return err
}

// RemoveEtcdMember removes another machine's member. One that is already gone is no error.
func (c *Client) RemoveEtcdMember(ctx context.Context, id uint64) error {
	_, err := c.machine.EtcdRemoveMemberByID(ctx, &machineapi.EtcdRemoveMemberByIDRequest{MemberId: id})
	return except(codes.NotFound, err)
}

// except returns nil for an error with the given gRPC code.
func except(code codes.Code, err error) error {
	if status.Code(err) == code {
		return nil
	}
	return err
}

// only returns the one message of a reply. The Talos API sends a list, because one call can address several machines.
func only[T any](messages []*T) (*T, error) {
	if len(messages) != 1 {
		return nil, fmt.Errorf("the Talos API sent %d answers for one machine", len(messages))
	}
	return messages[0], nil
}
