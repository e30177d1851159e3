package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"

	"golang.org/x/net/websocket"

	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// PortForward connects to a port of a pod in kube-system through the API server, as `kubectl port-forward` does.
// ctx limits only the time to connect.
//
// client-go's port forwarder listens on a local port where a connection is needed here, and its WebSocket transport
// takes no dialer, so it could not use proxy.Dial.
func (c *Client) PortForward(ctx context.Context, pod string, port int) (net.Conn, error) {
	if c.serverErr != nil {
		return nil, c.serverErr
	}
	address := c.server.Host
	location := fmt.Sprintf("wss://%s/api/v1/namespaces/kube-system/pods/%s/portforward?ports=%d", address, pod, port)
	config, err := websocket.NewConfig(location, c.server.String())
	if err != nil {
		return nil, err
	}
	config.Protocol = []string{"v4.channel.k8s.io"}
	raw, err := proxy.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = raw.Close() })()
	socket, err := websocket.NewClient(config, tls.Client(raw, c.tls))
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("forwarding port %d of %s: %w", port, pod, err)
	}
	return &forwardedConn{Conn: socket}, nil
}

// A message's first byte names its channel. The first message on each channel only repeats the port.
const (
	dataChannel = iota
	errorChannel
)

// forwardedConn is the data channel of a port-forward.
type forwardedConn struct {
	*websocket.Conn
	// portReceived records, for each channel, that its first message has been skipped.
	portReceived [2]bool
	unread       []byte
}

func (f *forwardedConn) Read(into []byte) (int, error) {
	for len(f.unread) == 0 {
		var message []byte
		switch err := websocket.Message.Receive(f.Conn, &message); {
		case err != nil:
			return 0, err
		case len(message) == 0 || message[0] > errorChannel:
			return 0, io.ErrUnexpectedEOF
		case !f.portReceived[message[0]]:
			f.portReceived[message[0]] = true
		case message[0] == errorChannel:
			return 0, fmt.Errorf("the kubelet says: %s", message[1:])
		default:
			f.unread = message[1:]
		}
	}
	n := copy(into, f.unread)
	f.unread = f.unread[n:]
	return n, nil
}

func (f *forwardedConn) Write(data []byte) (int, error) {
	if err := websocket.Message.Send(f.Conn, append([]byte{dataChannel}, data...)); err != nil {
		return 0, err
	}
	return len(data), nil
}
