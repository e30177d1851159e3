package stream

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/delta"
)

const (
	// maxDeltaBytes ends a delta early. It counts keys and values before compression, and one revision may exceed it.
	maxDeltaBytes = 16 << 20
	// leastHold lets a delta fill while the recorder catches up with writes that are overdue already.
	leastHold = 200 * time.Millisecond
)

// draft is a delta that is being written.
type draft struct {
	file  *os.File
	last  int64
	bytes int
	// due fires when the delta must go, for its first write to be in the bucket in time.
	due *time.Timer
}

// last returns the newest revision that the recorder has begun or finished.
func (r *recorder) last() int64 {
	if r.open != nil {
		return r.open.last
	}
	return r.recorded
}

func (r *recorder) add(ctx context.Context, event *mvccpb.Event) error {
	kv := event.Kv
	if kv.ModRevision <= r.recorded {
		return nil
	}
	if kv.ModRevision != r.last() {
		if err := r.beginRevision(ctx, kv.ModRevision); err != nil {
			return err
		}
	}
	r.open.bytes += len(kv.Key) + len(kv.Value)
	if event.Type == mvccpb.DELETE {
		return r.writer.Write(delta.Record{Kind: delta.Delete, KV: &mvccpb.KeyValue{Key: kv.Key}})
	}
	if grant, needed := r.leases.grant(ctx, kv.Lease); needed {
		if err := r.writer.Write(grant); err != nil {
			return err
		}
	}
	return r.writer.Write(delta.Record{Kind: delta.Put, KV: kv})
}

func (r *recorder) beginRevision(ctx context.Context, revision int64) error {
	if r.open != nil && (r.open.bytes >= maxDeltaBytes || revision != r.open.last+1) {
		if err := r.cut(ctx); err != nil {
			return err
		}
	}
	var written delta.Interval
	var interval time.Duration
	r.change(func(state *state) { written, interval = state.timeline.written(revision, time.Now()), state.interval })
	if r.open == nil {
		r.skipTo(revision-1, "the watch has passed over them")
		file, err := r.spool.create()
		if err != nil {
			return err
		}
		// The clock may have been set back since the write.
		hold := catalog.Span(interval) - max(0, time.Since(written.By.Time()))
		r.open = &draft{file: file, due: time.NewTimer(max(hold, leastHold))}
		r.writer.Begin(file, r.history, revision)
	}
	r.open.last = revision
	return r.writer.Write(delta.Record{Kind: delta.Revision, Revision: revision, Written: written})
}

// cut ends the open delta and hands it to the spool.
func (r *recorder) cut(ctx context.Context) error {
	var errCensus error
	if census, taken := r.leases.endDelta(ctx, r.open.last >= r.head); taken {
		errCensus = r.writer.Write(census)
	}
	done, errEnd := r.writer.End()
	size, errSize := r.open.file.Seek(0, io.SeekCurrent)
	if err := errors.Join(errCensus, errEnd, errSize, r.open.file.Close()); err != nil {
		r.discard()
		return err
	}
	done.Recorder = r.id
	r.spool.add(spooled{done, r.open.file.Name(), size})
	r.recorded, r.open = done.Last, nil
	return nil
}

func (r *recorder) discard() {
	_ = errors.Join(r.open.file.Close(), os.Remove(r.open.file.Name())) // A file that stays goes with the spool.
	r.open = nil
}
