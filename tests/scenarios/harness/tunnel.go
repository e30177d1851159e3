package harness

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

// Tunnel does what `ssh -D` to a bastion does, and puts it in HTTPS_PROXY for the rest of the test: a SOCKS5 proxy on
// the deployer whose connections start at a machine. Like OpenSSH, it reports success before it connects.
func Tunnel(t testing.TB, l *labtest.Lab, bastion string) {
	t.Helper()
	listener := l.With(t).Listen(labtest.Deployer, "127.0.0.1:0")
	setenv(t, "HTTPS_PROXY", "socks5://"+listener.Addr().String())
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go forward(t.Context(), l, bastion, near)
		}
	}()
}

func forward(ctx context.Context, l *labtest.Lab, bastion string, near net.Conn) {
	defer func() { _ = near.Close() }()
	address, err := socksTarget(near)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	far, err := l.Dial(ctx, bastion, address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	_, _ = io.Copy(near, far)
}

// socksTarget answers a CONNECT without authentication (RFC 1928).
func socksTarget(conn net.Conn) (address string, failure error) {
	read := func(n byte) []byte {
		data := make([]byte, n)
		_, err := io.ReadFull(conn, data)
		failure = errors.Join(failure, err)
		return data
	}
	write := func(data ...byte) {
		_, err := conn.Write(data)
		failure = errors.Join(failure, err)
	}
	read(read(2)[1])
	write(5, 0)
	var host string
	switch kind := read(4)[3]; kind {
	case 1:
		host = net.IP(read(4)).String()
	case 3:
		host = string(read(read(1)[0]))
	default:
		return "", fmt.Errorf("address type %d", kind)
	}
	port := binary.BigEndian.Uint16(read(2))
	write(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)
	return fmt.Sprintf("%s:%d", host, port), failure
}
