//go:build linux

// Package rebuild makes a snapshot of a member that has no quorum, and makes a new cluster's data from a snapshot.
// All that can fail is done to copies, while the old members still have their data.
package rebuild

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/backup"
)

// Workshop is what a machine rebuilds data with.
type Workshop struct {
	// Programs is the folder of etcd and etcdutl.
	Programs string
	// Flags are those of the machine's member, with its name and its peer URL.
	Flags map[string]string
	// TLS returns the member's own client configuration. If etcd's access control is on, the data admits no other.
	TLS func() (*tls.Config, error)
	// Scratch is a folder that exists only during a call. It must be on the same file system as the results.
	Scratch string
	// Patience replaces the two minutes that a trial start has at the least.
	Patience time.Duration
	// Background runs etcd and etcdutl at a lower priority, and as the first that the kernel kills if memory runs out.
	Background bool
}

// inScratch runs work with an empty scratch folder, which only its owner can enter.
func (w Workshop) inScratch(work func() error) error {
	defer func() { _ = os.RemoveAll(w.Scratch) }()
	if err := errors.Join(os.RemoveAll(w.Scratch), os.Mkdir(w.Scratch, 0o700)); err != nil {
		return err
	}
	return work()
}

// Verify checks a snapshot's checksum and the structure of its database, and describes it.
func (w Workshop) Verify(ctx context.Context, snapshot string) (datadir.Database, error) {
	if err := backup.VerifyChecksum(snapshot); err != nil {
		return datadir.Database{}, err
	}
	if err := w.etcdutl(ctx, "snapshot", "status", snapshot); err != nil {
		return datadir.Database{}, fmt.Errorf("the snapshot is corrupt: %w", err)
	}
	return datadir.ReadDatabase(snapshot)
}

// found makes the data of a new cluster, whose only member is this machine, from a database file.
func (w Workshop) found(ctx context.Context, database string, data datadir.Dir, token string, more ...string) error {
	name, peer := w.Flags["name"], w.Flags["initial-advertise-peer-urls"]
	return w.etcdutl(ctx, append([]string{
		"snapshot", "restore", database, "--data-dir=" + string(data), "--name=" + name,
		"--initial-cluster=" + name + "=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster-token=" + token,
	}, more...)...)
}

func (w Workshop) etcdutl(ctx context.Context, args ...string) error {
	var output bytes.Buffer
	command := exec.CommandContext(ctx, filepath.Join(w.Programs, "etcdutl"), args...)
	command.Stderr, command.WaitDelay = &output, time.Second
	err := w.start(command)
	if err == nil {
		err = command.Wait()
	}
	if err != nil {
		return fmt.Errorf("etcdutl %s %s failed (%w): %s", args[0], args[1], errors.Join(ctx.Err(), err), reason(output.String()))
	}
	return nil
}

// reason leaves out the progress that etcdutl prints before its error, and the stack that follows a panic.
func reason(output string) string {
	text := output[max(0, len(output)-400):]
	for _, start := range []string{"panic: ", "Error: "} {
		if _, rest, ok := strings.Cut(output, start); ok {
			text, _, _ = strings.Cut(rest, "\n\n")
		}
	}
	return strings.TrimSpace(text[:min(len(text), 400)])
}

// overhead is the room that a trial needs beside its database: two segments of a log, and growth of the database.
const overhead = 160 << 20

// NeedRoom fails if the file system of a folder has too little room for some bytes and a trial start.
func NeedRoom(folder string, size int64) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(folder, &stat); err != nil {
		return err
	}
	// The blocks that are reserved for root do not count: to take them would stop a running etcd.
	if free := int64(stat.Bavail) * int64(stat.Bsize); free < size+overhead {
		return fmt.Errorf("the disk has too little room: this needs %d MiB in %s, and %d MiB are free; free some space or enlarge the volume",
			(size+overhead)>>20, folder, free>>20)
	}
	return nil
}
