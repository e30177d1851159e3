//go:build linux

package agent_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/live"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// diskFolder is a backup folder on the disk, for both the recorder and the replay.
type diskFolder string

func (f diskFolder) path(name string) string { return filepath.Join(string(f), name) }

// put makes the object appear whole, as S3 does.
func (f diskFolder) put(name, from string) error {
	if err := os.MkdirAll(filepath.Dir(f.path(name)), 0o700); err != nil {
		return err
	}
	if err := os.Link(from, f.path(name)); !os.IsExist(err) {
		return err
	}
	return nil
}

func (f diskFolder) Catalog(context.Context) (*catalog.Catalog, error) {
	var content catalog.Catalog
	return &content, fs.WalkDir(os.DirFS(string(f)), ".", func(name string, _ fs.DirEntry, err error) error {
		content.Add(name)
		return err
	})
}

func (f diskFolder) RecentCatalog(ctx context.Context, _ catalog.History) (*catalog.Catalog, error) {
	return f.Catalog(ctx)
}

func (f diskFolder) Deltas(ctx context.Context, history catalog.History, from int64, visit func(catalog.Delta)) error {
	content, err := f.Catalog(ctx)
	for _, d := range content.UsableDeltas(history, from-1) {
		visit(d)
	}
	return err
}

func (f diskFolder) PutDelta(_ context.Context, d catalog.Delta, path string) error {
	return f.put(d.Name(), path)
}

func (f diskFolder) Size(_ context.Context, name string) (int64, error) {
	info, err := os.Stat(f.path(name))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f diskFolder) Get(_ context.Context, name, path string) error {
	return os.Link(f.path(name), path)
}

func (f diskFolder) GetDelta(ctx context.Context, d catalog.Delta, path string) error {
	return f.Get(ctx, d.Name(), path)
}

// patientFeed outwaits the recorder's short deadlines for leases, so that a busy machine does not make it lose a TTL.
type patientFeed struct{ *live.Feed }

func (f patientFeed) Leases(ctx context.Context) ([]int64, error) { return persist(ctx, f.Feed.Leases) }

func (f patientFeed) GrantedTTL(ctx context.Context, lease int64) (int64, error) {
	return persist(ctx, func(ctx context.Context) (int64, error) { return f.Feed.GrantedTTL(ctx, lease) })
}

func persist[T any](ctx context.Context, ask func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	for again := time.Tick(20 * time.Millisecond); ; <-again {
		if answer, err := ask(ctx); err == nil || ctx.Err() != nil {
			return answer, err
		}
	}
}
