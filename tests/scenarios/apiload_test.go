package scenarios_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/load"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// measuring is set by `make bench`, which runs one scenario at a time. Beside others, how many requests fail
// depends on how busy the host is.
var measuring bool

// underAPILoad fails on a lost write and, when measuring, if any request fails other than with Retry-After.
func underAPILoad(t *testing.T, s *harness.Stack, change func()) load.Report {
	t.Helper()
	store := &followsRetryAfter{Store: load.Kubernetes(t, s.RESTConfig())}
	traffic := load.Start(t, store, load.Options{Rate: 12})
	traffic.WaitForWrites(10)
	change()
	traffic.WaitForWrites(10)
	report := traffic.Stop()
	t.Logf("RESULT of %d requests, %d failed, and %d were turned away by a closing server and sent again",
		report.Writes+report.Reads, report.FailedWrites+report.FailedReads, store.repeats.Load())
	if measuring && report.FailedWrites+report.FailedReads > 0 {
		t.Errorf("requests failed: %s", report)
	}
	return report
}

// followsRetryAfter repeats a request once if a closing API server asks for that, as client-go does. The server refuses
// what arrives before the client has seen its GOAWAY, unprocessed and under any flags (WithWaitGroup in k8s.io/apiserver).
type followsRetryAfter struct {
	load.Store
	repeats atomic.Int64
}

func (f *followsRetryAfter) String() string { return fmt.Sprint(f.Store) }

func (f *followsRetryAfter) again(err error) bool {
	if err == nil || err.Error() != "apiserver is shutting down" {
		return false
	}
	f.repeats.Add(1)
	time.Sleep(time.Second) // The header's value.
	return true
}

func (f *followsRetryAfter) Put(ctx context.Context, key, value string) (int64, error) {
	revision, err := f.Store.Put(ctx, key, value)
	if f.again(err) {
		return f.Store.Put(ctx, key, value)
	}
	return revision, err
}

func (f *followsRetryAfter) Get(ctx context.Context, key string) (string, error) {
	value, err := f.Store.Get(ctx, key)
	if f.again(err) {
		return f.Store.Get(ctx, key)
	}
	return value, err
}
