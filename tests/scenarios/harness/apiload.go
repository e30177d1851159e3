package harness

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/load"
)

// UnderAPILoad makes a change under load through the Kubernetes API, and fails the test if a write is lost. If Measuring
// is set, it also fails the test on any failed request, except one that is refused with Retry-After and then succeeds.
func UnderAPILoad(t *testing.T, s *Stack, change func()) load.Report {
	t.Helper()
	store := &followsRetryAfter{Store: load.Kubernetes(t, s.RESTConfig())}
	traffic := load.Start(t, store, load.Options{Rate: 12})
	traffic.WaitForWrites(10)
	change()
	traffic.WaitForWrites(10)
	report := traffic.Stop()
	t.Logf("RESULT of %d requests, %d failed, and %d were turned away by a closing server and sent again",
		report.Writes+report.Reads, report.FailedWrites+report.FailedReads, store.repeats.Load())
	if Measuring && report.FailedWrites+report.FailedReads > 0 {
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
