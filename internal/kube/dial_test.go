package kube

import (
	"io"
	"net"
	"strings"
	"testing"
)

// The proxy is told the host name and resolves it itself, as an SSH tunnel into a VPC must.
func TestSOCKS5Proxy(t *testing.T) {
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = proxy.Close() }()
	asked := make(chan string, 1)
	go func() {
		for {
			conn, err := proxy.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				buffer := make([]byte, 512)
				if _, err := conn.Read(buffer); err != nil {
					return
				}
				_, _ = conn.Write([]byte{5, 0})
				n, _ := conn.Read(buffer)
				asked <- string(buffer[5 : n-2])
				_, _ = conn.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
				_, _ = conn.Read(buffer)
				_, _ = io.WriteString(conn, "HTTP/1.0 500 No\r\n\r\n[+]ping ok\n[-]etcd failed: reason withheld\n")
			}()
		}
	}()
	t.Setenv("HTTPS_PROXY", "socks5://"+proxy.Addr().String())
	t.Setenv("NO_PROXY", "none.invalid")
	err = New("http://api.invalid:6443", nil).Ready(t.Context())
	if err == nil || !strings.Contains(err.Error(), "failing checks: etcd") {
		t.Fatalf("got %v", err)
	}
	if host := <-asked; host != "api.invalid" {
		t.Errorf("the proxy was asked for %q", host)
	}
}
