//go:build linux

package rebuild

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/etcdlog"
)

// etcd wants the name of a Unix socket to look like a host and a port.
const clientSocket, peerSocket = "client:0", "peer:0"

// trial runs etcd on some data of a given size, and calls use once it has applied its whole log. It listens only on
// sockets in the scratch folder, so that no client and no old peer can reach it.
//
// etcd gives each lease its full time again when it becomes the leader, which it does after the last entry of the log.
// use follows within milliseconds and etcd is killed right after, so no lease gets the time to expire.
func (w Workshop) trial(ctx context.Context, data datadir.Dir, size int64, use func(context.Context, clientv3.Config) error) error {
	secure, err := w.TLS()
	if err != nil {
		return err
	}
	limit := cmp.Or(w.Patience, 2*time.Minute) + time.Duration(size>>20)*time.Minute/1024
	ctx, cancelTimer := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not finish within %s", limit.Round(time.Second)))
	defer cancelTimer()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	// The output stays in memory, so that it can tell of a full disk.
	var output tail
	etcd := exec.CommandContext(ctx, filepath.Join(w.Programs, "etcd"), w.trialFlags(data)...)
	etcd.Dir, etcd.Stderr, etcd.WaitDelay = w.Scratch, &output, time.Second
	if err := w.start(etcd); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		cancel(fmt.Errorf("it ended with %w", cmp.Or(etcd.Wait(), errors.New("exit status 0"))))
	}()

	socket := filepath.Join(w.Scratch, clientSocket)
	config := clientv3.Config{Endpoints: []string{"unixs://" + socket}, TLS: secure, Logger: zap.NewNop(), Context: ctx}
	// gRPC would ignore ServerName and check the socket's name, which no certificate has.
	config.DialOptions = []grpc.DialOption{grpc.WithAuthority(secure.ServerName)}
	err = awaitApplied(ctx, socket, config)
	if err == nil {
		err = use(ctx, config)
	}
	cause := context.Cause(ctx)
	cancel(nil)
	<-ended
	_ = errors.Join(os.Remove(socket), os.Remove(filepath.Join(w.Scratch, peerSocket)))
	if err == nil {
		return nil
	}
	reason := cmp.Or(etcdlog.Complaint(string(output)), err.Error())
	if cause != nil {
		return fmt.Errorf("etcd fails on a copy of the data (%w): %s", cause, reason)
	}
	return fmt.Errorf("etcd fails on a copy of the data: %s", reason)
}

func (w Workshop) trialFlags(data datadir.Dir) (args []string) {
	flags := maps.Clone(w.Flags)
	delete(flags, "listen-metrics-urls")
	delete(flags, "auto-compaction-mode")
	delete(flags, "auto-compaction-retention")
	maps.Copy(flags, map[string]string{
		"data-dir":            string(data),
		"listen-client-urls":  "unixs://" + clientSocket,
		"listen-peer-urls":    "unix://" + peerSocket,
		"enable-grpc-gateway": "false",
		"heartbeat-interval":  "10",
		"election-timeout":    "100",
		"log-level":           "warn",
	})
	for name, value := range flags {
		args = append(args, "--"+name+"="+value)
	}
	return args
}

// awaitApplied lists the alarms, which etcd does through Raft. The answer thus comes after all entries of the log have
// been applied, and it comes whatever alarm is raised.
func awaitApplied(ctx context.Context, socket string, config clientv3.Config) error {
	ask := func() error {
		// gRPC would wait a second after a refused connection.
		probe, err := net.Dial("unix", socket)
		if err != nil {
			return err
		}
		_ = probe.Close()
		return withClient(config, func(client *clientv3.Client) error {
			_, err := client.AlarmList(ctx)
			return err
		})
	}
	for {
		err := ask()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func withClient(config clientv3.Config, use func(*clientv3.Client) error) error {
	client, err := clientv3.New(config)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return use(client)
}

// tail keeps the end of a program's output.
type tail []byte

func (t *tail) Write(more []byte) (int, error) {
	const keep = 256 << 10
	*t = append(*t, more...)
	*t = (*t)[max(0, len(*t)-keep):]
	return len(more), nil
}
