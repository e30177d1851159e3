//go:build linux

package replay

import (
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

// prefetch is how many deltas are on the disk or on their way at once. Most are small, so S3's latency sets the pace.
const prefetch = 8

// download is a delta in a file. err says why it could not be fetched or has failed delta.Verify.
type download struct {
	delta catalog.Delta
	path  string
	err   error
}

// fetchDeltas yields deltas in their order. Each file exists only during its turn.
func (j Job) fetchDeltas(ctx context.Context, deltas []catalog.Delta) iter.Seq[download] {
	return func(yield func(download) bool) {
		ctx, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		var queue []chan download
		defer func() {
			cancel()
			running.Wait()
			for _, unused := range queue {
				_ = os.Remove((<-unused).path)
			}
		}()
		for next, more := 0, true; more && (next < len(deltas) || len(queue) > 0); {
			for ; next < len(deltas) && len(queue) < prefetch; next++ {
				d, path, done := deltas[next], filepath.Join(j.Scratch, fmt.Sprint(next, ".delta")), make(chan download, 1)
				running.Go(func() { done <- download{d, path, j.fetchDelta(ctx, d, path)} })
				queue = append(queue, done)
			}
			fetched := <-queue[0]
			queue, more = queue[1:], yield(fetched)
			_ = os.Remove(fetched.path)
		}
	}
}

func (j Job) fetchDelta(ctx context.Context, d catalog.Delta, path string) error {
	if err := j.Folder.GetDelta(ctx, d, path); err != nil {
		return err
	}
	return delta.VerifyFile(path, d)
}
