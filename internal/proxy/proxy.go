// Package proxy opens every connection that the plugin makes, through the proxy that the environment names.
package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// Error is a failure to connect through a proxy. Its text names the address and the likely cause.
type Error struct{ error }

// Unwrap returns the cause.
func (e Error) Unwrap() error { return e.error }

var defaultPorts = map[string]string{"socks5": "1080", "socks5h": "1080", "http": "80", "https": "443"}

// Dial connects to host:port through the proxy in HTTPS_PROXY or else ALL_PROXY, unless NO_PROXY excludes the host.
// The proxy resolves names, so names in a private zone work.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	config, variable := httpproxy.FromEnvironment(), "HTTPS_PROXY"
	if config.HTTPSProxy == "" {
		config.HTTPSProxy, variable = cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy")), "ALL_PROXY"
	}
	via, err := config.ProxyFunc()(&url.URL{Scheme: "https", Host: address})
	if err != nil {
		return nil, err
	}
	if via == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if defaultPorts[via.Scheme] == "" {
		return nil, Error{fmt.Errorf("%s has the scheme %q; use socks5, socks5h, http or https", variable, via.Scheme)}
	}
	// Messages name only the host, since the URL may hold a password.
	host := net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPorts[via.Scheme]))
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", host)
	if err != nil {
		return nil, Error{fmt.Errorf("%s cannot be reached, because the proxy in %s cannot (%w); check that the tunnel runs", address, variable, err)}
	}
	explain := func(err error) error {
		return Error{fmt.Errorf("%s does not answer through the proxy %s (%w); unless it is booting or down, "+
			"adminCidrs does not include the address that the proxy connects from", address, host, err)}
	}
	tunnel, err := handshake(ctx, conn, via, address)
	if err != nil {
		_ = conn.Close()
		return nil, explain(err)
	}
	return &tunnelConn{Conn: tunnel, explain: explain}, nil
}

func handshake(ctx context.Context, conn net.Conn, via *url.URL, address string) (net.Conn, error) {
	password, _ := via.User.Password()
	switch via.Scheme {
	case "socks5", "socks5h":
		var auth *proxy.Auth
		if via.User != nil {
			auth = &proxy.Auth{User: via.User.Username(), Password: password}
		}
		socks, err := proxy.SOCKS5("tcp", via.Host, auth, connectedDialer{conn})
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	case "https":
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if via.User != nil {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	// In TLS the client sends first, so the buffered reader cannot consume anything beyond the proxy's response.
	response, err := http.ReadResponse(bufio.NewReader(conn), request)
	if err == nil && response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return conn, err
}

// connectedDialer gives the SOCKS client a connection that is already open.
type connectedDialer struct{ conn net.Conn }

func (d connectedDialer) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

// tunnelConn reports a tunnel that closes before its first byte as a failure to connect. `ssh -D` reports success
// before it has tried to connect, so an early close is the only sign that it failed.
type tunnelConn struct {
	net.Conn
	// explain is nil once a byte has arrived.
	explain func(error) error
}

func (t *tunnelConn) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	if n > 0 {
		t.explain = nil
	} else if err != nil && t.explain != nil {
		err = t.explain(err)
	}
	return n, err
}
