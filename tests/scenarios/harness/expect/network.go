package expect

import (
	"sync"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/tests/scenarios/harness"
)

// Path is a connection that the security groups should allow or drop.
type Path struct {
	Name, From, Address string
	Open                bool
}

// Paths checks that each connection is allowed or dropped, as its Path says.
func Paths(t *testing.T, s *harness.Stack, paths []Path) {
	t.Helper()
	var all sync.WaitGroup
	for _, p := range paths {
		timeout := 3 * time.Second
		if p.Open {
			timeout = time.Minute
		}
		all.Go(func() {
			if got, err := s.Lab.Reaches(p.From, p.Address, timeout); err != nil || got != p.Open {
				t.Errorf("%s (%s): reaches is %t, %v; want %t", p.Name, p.Address, got, err, p.Open)
			}
		})
	}
	all.Wait()
}
