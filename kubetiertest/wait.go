package kubetiertest

import (
	"context"
	"testing"
	"time"
)

const (
	patience     = 5 * time.Minute
	attemptLimit = 15 * time.Second
	longestPause = time.Second
)

// Eventually calls check until it returns nil, for up to five minutes. Then it ends the test, saying what it waited
// for and the last error. Each call's context lasts 15 seconds, so that a dead connection costs one attempt only.
func Eventually(t testing.TB, what string, check func(ctx context.Context) error) {
	t.Helper()
	Within(t, patience, what, check)
}

// Within is Eventually with a limit of the caller's choice.
func Within(t testing.TB, limit time.Duration, what string, check func(ctx context.Context) error) {
	t.Helper()
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, longestPause) {
		ctx, cancel := context.WithTimeout(context.Background(), min(attemptLimit, limit))
		err := check(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", limit, what, err)
		}
		time.Sleep(pause)
	}
}
