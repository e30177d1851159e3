//go:build linux

package live

import (
	"context"
	"net"
	"time"
)

const (
	// gatherTime is the most by which gathering delays an event, and so its date.
	gatherTime = 20 * time.Millisecond
	gatherSize = 64 << 10
)

// gatheringConn lets what arrives collect in the kernel for a moment. etcd sends each write to a watcher on its own, and
// to wake the agent for every one would take processor time from etcd.
type gatheringConn struct {
	net.Conn
	buffer, unread []byte
	// next is the earliest time of the next read.
	next time.Time
}

func dialGathering(ctx context.Context, address string) (net.Conn, error) {
	connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &gatheringConn{Conn: connection, buffer: make([]byte, gatherSize)}, nil
}

func (c *gatheringConn) Read(into []byte) (int, error) {
	if len(c.unread) == 0 {
		time.Sleep(time.Until(c.next))
		n, err := c.Conn.Read(c.buffer)
		if n == 0 {
			return 0, err
		}
		// A full buffer shows that more is waiting.
		if c.unread = c.buffer[:n]; n < len(c.buffer) {
			c.next = time.Now().Add(gatherTime)
		}
	}
	n := copy(into, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
