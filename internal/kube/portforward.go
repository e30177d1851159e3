package kube

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"

	"golang.org/x/net/websocket"

	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// PortForward connects to a port of a pod in kube-system through the API server, as `kubectl port-forward` does.
// ctx bounds only the connecting.
func (c *Client) PortForward(ctx context.Context, pod string, port int) (net.Conn, error) {
	address := strings.TrimPrefix(c.server, "https://")
	config, err := websocket.NewConfig(fmt.Sprintf("wss://%s/api/v1/namespaces/kube-system/pods/%s/portforward?ports=%d", address, pod, port), c.server)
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
	return &forwarded{Conn: socket}, nil
}

// A message's first byte names its channel. The first message on each channel only repeats the port.
const (
	dataChannel = iota
	errorChannel
)

// forwarded is the data channel of a port-forward.
type forwarded struct {
	*websocket.Conn
	greeted [2]bool
	unread  []byte
}

func (f *forwarded) Read(into []byte) (int, error) {
	for len(f.unread) == 0 {
		var message []byte
		switch err := websocket.Message.Receive(f.Conn, &message); {
		case err != nil:
			return 0, err
		case len(message) == 0 || message[0] > errorChannel:
			return 0, io.ErrUnexpectedEOF
		case !f.greeted[message[0]]:
			f.greeted[message[0]] = true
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

func (f *forwarded) Write(data []byte) (int, error) {
	if err := websocket.Message.Send(f.Conn, append([]byte{dataChannel}, data...)); err != nil {
		return 0, err
	}
	return len(data), nil
}
