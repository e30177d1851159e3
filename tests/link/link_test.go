// Package link_test runs the link's configuration on real HAProxy, in front of mock members.
package link_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/kubetiertest"
)

func TestALongElectionCutsNoConnection(t *testing.T) {
	withBench(t, func(b *bench) {
		for _, health := range []int32{refuses, hangs, refuses, hangs} {
			clients := b.connect(30)
			b.setHealth(health)
			b.awaitChecks(12)
			b.setHealth(ready)
			b.awaitChecks(10)
			if count := cut(clients); count > 0 {
				b.t.Errorf("with all members unready in the way %d, %d of %d connections were cut", health, count, len(clients))
			}
		}
	})
}

func TestClientsLeaveAMemberThatAloneIsUnready(t *testing.T) {
	withBench(t, func(b *bench) {
		for _, health := range []int32{refuses, hangs} {
			var leaving, staying []client
			for _, c := range b.connect(30) {
				if c.member() == b.members[0].address {
					leaving = append(leaving, c)
				} else {
					staying = append(staying, c)
				}
			}
			b.members[0].health.Store(health)
			kubetiertest.Within(b.t, time.Minute, "its connections to be cut", func(context.Context) error {
				if cut(leaving) < len(leaving) {
					return errors.New("some are open")
				}
				return nil
			})
			if count := cut(staying); count > 0 || len(leaving) == 0 {
				b.t.Errorf("the member had %d connections, and %d to the others were cut", len(leaving), count)
			}
			b.setHealth(ready)
			b.awaitChecks(10)
		}
	})
}

func TestTheLinkServesOnWhenItIsToldToStop(t *testing.T) {
	withBench(t, func(b *bench) {
		clients := b.connect(3)
		// The official image's stop signal.
		if err := b.haproxy.Process.Signal(syscall.SIGUSR1); err != nil {
			b.t.Fatal(err)
		}
		b.awaitChecks(12)
		if count := cut(append(clients, b.connect(3)...)); count > 0 {
			b.t.Errorf("%d connections were cut", count)
		}
	})
}

func TestHAProxyStartsWithoutAWarning(t *testing.T) {
	withBench(t, func(b *bench) {
		for line := range strings.Lines(b.log()) {
			// HAProxy reports the addresses that it learns as warnings too.
			if strings.Contains(line, "[ALERT]") || strings.Contains(line, "[WARNING]") && !strings.Contains(line, "members/") {
				b.t.Error(line)
			}
		}
	})
}
