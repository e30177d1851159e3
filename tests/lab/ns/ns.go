// Package ns runs code, opens sockets and starts processes in other Linux namespaces.
package ns

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Do runs f on a thread that has joined the namespaces at paths. Sockets and processes that f makes stay in them;
// goroutines that it starts do not.
func Do(f func() error, paths ...string) error {
	done := make(chan error, 1)
	go func() {
		// The thread is never unlocked, so the runtime discards it with this goroutine.
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// /proc/self describes the main thread, which therefore has to stay where it is.
			done <- Do(f, paths...)
			runtime.UnlockOSThread()
			return
		}
		if err := join(paths); err != nil {
			done <- err
			return
		}
		done <- f()
	}()
	return <-done
}

func join(paths []string) error {
	// Paths mean something else after a mount namespace is joined, so all are opened first.
	var files []*os.File
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		files = append(files, file)
	}
	// The kernel refuses a mount namespace to a thread that shares its working directory.
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return err
	}
	for _, file := range files {
		if err := unix.Setns(int(file.Fd()), 0); err != nil {
			return fmt.Errorf("join namespace %s: %w", file.Name(), err)
		}
	}
	return nil
}

// Net is the path of a network namespace.
type Net string

// Dial connects from the namespace. The address must be an IP address and port: names resolve on other threads.
func (n Net) Dial(ctx context.Context, dialer *net.Dialer, network, address string) (conn net.Conn, err error) {
	err = Do(func() error {
		conn, err = dialer.DialContext(ctx, network, address)
		return err
	}, string(n))
	return conn, err
}

// Listen accepts TCP connections in the namespace.
func (n Net) Listen(address string) (listener net.Listener, err error) {
	err = Do(func() error {
		listener, err = net.Listen("tcp4", address)
		return err
	}, string(n))
	return listener, err
}
