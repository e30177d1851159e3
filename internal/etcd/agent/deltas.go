//go:build linux

package agent

import (
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/datadir"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/rebuild"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/stream"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/backup"
)

func (a *agent) newStream() *stream.Stream {
	var folder agentapi.Folder
	var store *backup.Store
	return stream.New(stream.Config{
		Member: a.feed, Spool: a.disk.path(spoolFolder),
		// What waits for S3 must leave room for etcd's log to grow, and for the snapshot that follows a gap.
		Room: func() error {
			return rebuild.NeedRoom(a.disk.path(stateFolder), 2*datadir.SizeOf(a.disk.data().Database()))
		},
		Settings: func() stream.Settings {
			settings := a.settings().Backups
			if settings == nil || settings.DeltaMillis == 0 {
				return stream.Settings{}
			}
			if wanted := (agentapi.Folder{Bucket: settings.Bucket, Prefix: settings.Prefix}); wanted != folder {
				folder, store = wanted, backup.Open(a.aws, wanted)
			}
			return stream.Settings{Bucket: store, Interval: time.Duration(settings.DeltaMillis) * time.Millisecond}
		},
	})
}

// streamStatus returns nil unless the member takes part in a continuous backup.
func (a *agent) streamStatus() *agentapi.Stream {
	if status, current := a.stream.Status(); current {
		return &status.Stream
	}
	return nil
}
