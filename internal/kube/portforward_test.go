package kube

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/net/websocket"
)

func TestPortForwardCarriesDataAndTheKubeletsError(t *testing.T) {
	api := newEchoAPI(t)
	conn, err := api.PortForward(t.Context(), "etcd", 2379)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	if _, err := io.WriteString(conn, "ping"); err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(conn); string(got) != "ping" || err == nil || err.Error() != "the kubelet says: reset" {
		t.Errorf("got %q, %v", got, err)
	}
}

// newEchoAPI forwards a port that echoes one message and then fails.
func newEchoAPI(t *testing.T) *Client {
	server := httptest.NewTLSServer(websocket.Handler(func(socket *websocket.Conn) {
		if uri := socket.Request().URL.RequestURI(); uri != "/api/v1/namespaces/kube-system/pods/etcd/portforward?ports=2379" {
			t.Errorf("got a request for %s", uri)
		}
		var data []byte
		_ = websocket.Message.Receive(socket, &data)
		const port = "\x4b\x09"
		for _, message := range []string{"\x00" + port, "\x01" + port, string(data), "\x01reset"} {
			_ = websocket.Message.Send(socket, []byte(message))
		}
	}))
	t.Cleanup(server.Close)
	config := server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	config.ServerName = "127.0.0.1"
	return New(server.URL, config)
}
