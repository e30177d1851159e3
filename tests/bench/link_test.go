//go:build bench

package bench_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
	"github.com/kubetier/pulumi-kubetier/tests/load"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness/etcdtier"
)

// TestMeasureLink compares two copies of a machine's API server, one through the link and one straight to the tier. They take turns.
// The tier has one member, since with more the result depends on whether a connection lands on the leader.
func TestMeasureLink(t *testing.T) {
	labtest.Run(t, func(t *testing.T, l *labtest.Lab) {
		s := harness.Example(t, l, etcdtier.Config(t, "a"))
		s.Up()
		var members []string
		for _, m := range s.Machines(harness.Etcd) {
			members = append(members, "https://"+m.PrivateIP+":2379")
		}
		stores := []load.Store{
			copyAPIServer(t, s, 6444, nil),
			copyAPIServer(t, s, 6445, []string{"--egress-selector-config-file=", "--etcd-servers=" + strings.Join(members, ",")}),
		}
		write := func(store load.Store, key string, n int) {
			if _, err := store.Put(t.Context(), key, fmt.Sprint(n)); err != nil {
				t.Error(err)
			}
		}

		var latencies [2][]time.Duration
		for n := range 2000 {
			start := time.Now()
			write(stores[n%2], "alone", n)
			latencies[n%2] = append(latencies[n%2], time.Since(start))
		}
		linked, straight := median(latencies[0]), median(latencies[1])
		t.Logf("RESULT median write: %s through the link, %s straight: ratio %.2f", linked, straight, linked.Seconds()/straight.Seconds())

		const writers, each = 64, 10
		var rounds [2][]time.Duration
		for round := range 14 {
			var all sync.WaitGroup
			start := time.Now()
			for writer := range writers {
				all.Go(func() {
					for n := range each {
						write(stores[round%2], fmt.Sprint("writer-", writer), round*each+n)
					}
				})
			}
			all.Wait()
			rounds[round%2] = append(rounds[round%2], time.Since(start))
		}
		linked, straight = median(rounds[0]), median(rounds[1])
		t.Logf("RESULT writes a second by %d writers: %.0f through the link, %.0f straight: ratio %.2f",
			writers, writers*each/linked.Seconds(), writers*each/straight.Seconds(), straight.Seconds()/linked.Seconds())
	})
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// copyAPIServer starts the API server of the machine a again in its container, on another port and with some flags replaced.
func copyAPIServer(t *testing.T, s *harness.Stack, port int, flags []string) load.Store {
	m := s.Machine(harness.ControlPlane, "a")
	// Exec returns stderr too, so grep must keep quiet about a process that has ended meanwhile.
	pid := strings.TrimSpace(harness.Must(s.Lab.Exec(m.ID, "sh", "-c", "grep -slaz '^--secure-port=6443' /proc/[0-9]*/cmdline | cut -d/ -f3"))(t))
	command := strings.Split(strings.Trim(harness.Must(s.Lab.Exec(m.ID, "cat", "/proc/"+pid+"/cmdline"))(t), "\x00"), "\x00")
	for _, flag := range append(flags, fmt.Sprint("--secure-port=", port), "--endpoint-reconciler-type=none") {
		name, _, _ := strings.Cut(flag, "=")
		command = append(slices.DeleteFunc(command, func(arg string) bool { return strings.HasPrefix(arg, name+"=") }), flag)
	}
	ended := make(chan error, 1)
	go func() {
		_, err := s.Lab.Exec(m.ID, append([]string{"nsenter", "--target", pid, "--mount", "--pid", "--root", "--wd"}, command...)...)
		ended <- err
	}()

	config := s.RESTConfig()
	config.Host, config.QPS = fmt.Sprint("https://127.0.0.1:", port), -1
	config.Dial = func(ctx context.Context, _, address string) (net.Conn, error) { return s.Lab.Dial(ctx, m.ID, address) }
	store := load.Kubernetes(t, config)
	s.Eventually("a copy of the API server", func(ctx context.Context) error {
		if len(ended) > 0 {
			t.Fatalf("the copy has ended: %v", <-ended)
		}
		_, err := store.Put(ctx, "first", "write")
		return err
	})
	return store
}
