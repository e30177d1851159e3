package proxy_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/internal/proxy"
)

// target is a name that only a proxy could resolve.
const target = "api.private.invalid:6443"

func serve(t *testing.T, handle func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			handle(conn)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func acceptSOCKS(conn net.Conn) (host string) {
	buffer := make([]byte, 512)
	_, _ = conn.Read(buffer)
	_, _ = conn.Write([]byte{5, 0})
	n, _ := conn.Read(buffer)
	_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
	return string(buffer[5:max(5, n-2)])
}

// answer waits for the client to speak first, as in TLS.
func answer(conn net.Conn, text string) {
	_, _ = conn.Read(make([]byte, 1))
	_, _ = io.WriteString(conn, text)
}

func socks(conn net.Conn) { answer(conn, acceptSOCKS(conn)) }

func connect(conn net.Conn) {
	if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		answer(conn, request.Method+" "+request.Host+" "+request.Header.Get("Proxy-Authorization"))
	}
}

func setProxy(t *testing.T, variable, value string) {
	for _, name := range []string{"HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	t.Setenv(variable, value)
}

func exchange(ctx context.Context) (string, error) {
	conn, err := proxy.Dial(ctx, target)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	_, _ = conn.Write([]byte{0})
	text, err := io.ReadAll(conn)
	return string(text), err
}

func TestTheProxyResolvesTheName(t *testing.T) {
	for _, test := range []struct {
		variable, prefix, want string
		handle                 func(net.Conn)
	}{
		{"HTTPS_PROXY", "socks5://", "api.private.invalid", socks},
		{"https_proxy", "socks5h://", "api.private.invalid", socks},
		{"ALL_PROXY", "socks5h://", "api.private.invalid", socks},
		{"all_proxy", "http://a:b@", "CONNECT " + target + " Basic YTpi", connect},
		{"HTTPS_PROXY", "", "CONNECT " + target + " ", connect},
	} {
		setProxy(t, test.variable, test.prefix+serve(t, test.handle))
		if got, err := exchange(t.Context()); got != test.want || err != nil {
			t.Errorf("%s=%s: got %q, %v; want %q", test.variable, test.prefix, got, err, test.want)
		}
	}
}

func TestFailuresNameTheAddressAndTheCause(t *testing.T) {
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	_ = closed.Close()
	refuse := func(conn net.Conn) {
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 403 Forbidden\r\n\r\n")
	}
	for url, want := range map[string]string{
		"socks5://user:hunter2@" + closed.Addr().String():                 target + " cannot be reached, because the proxy in HTTPS_PROXY cannot",
		"socks5://" + serve(t, func(conn net.Conn) { acceptSOCKS(conn) }): target + " does not answer through the proxy",
		"http://user:hunter2@" + serve(t, refuse):                         "403 Forbidden",
		"socks4://" + closed.Addr().String():                              `HTTPS_PROXY has the scheme "socks4"`,
	} {
		setProxy(t, "HTTPS_PROXY", url)
		_, err := exchange(t.Context())
		if !errors.As(err, new(proxy.Error)) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no password", url, err, want)
		}
	}
}

func TestASilentProxyEndsWithTheContext(t *testing.T) {
	for _, scheme := range []string{"socks5://", "http://"} {
		ctx, cancel := context.WithCancel(t.Context())
		setProxy(t, "HTTPS_PROXY", scheme+serve(t, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1))
			cancel()
			<-t.Context().Done()
		}))
		if _, err := exchange(ctx); err == nil || !strings.Contains(err.Error(), "adminCidrs") {
			t.Errorf("%s: got %v", scheme, err)
		}
		cancel()
	}
}
