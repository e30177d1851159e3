//go:build linux

package etcdlog

import (
	"strings"
	"testing"
)

func TestLastComplaint(t *testing.T) {
	const (
		harmless = `{"level":"warn","msg":"prober detected unhealthy status","error":"connection refused"}`
		passing  = `{"level":"error","msg":"failed to update storage version","error":"not yet"}`
		flags    = `{"level":"warn","msg":"failed to verify flags","error":"they clash"}`
		full     = `{"level":"fatal","msg":"failed to save","error":"no space left on device"}`
		killed   = "etcd.service: Main process exited, code=killed, status=9/KILL"
		exited   = "etcd.service: Main process exited, code=exited, status=1/FAILURE"
		nothing  = "etcd.service: Main process exited, code=exited, status=78/CONFIG"
	)
	for name, c := range map[string]struct {
		lines   []string
		running bool
		want    string
	}{
		"a fatal warning":          {[]string{Launching, harmless, flags, exited, "no data and no order", nothing}, false, "failed to verify flags: they clash"},
		"a harmless warning":       {[]string{Launching, passing, harmless, killed}, false, "etcd ended with code=killed, status=9/KILL"},
		"an error as the end":      {[]string{Launching, harmless, passing, exited}, false, "failed to update storage version: not yet"},
		"an earlier run's cause":   {[]string{Launching, flags, exited, Launching, harmless, exited, nothing}, false, "etcd ended with code=exited, status=1/FAILURE"},
		"a run that has not ended": {[]string{Launching, flags, Launching, full, exited, Launching, passing}, true, "failed to save: no space left on device"},
		"a panic":                  {[]string{Launching, "panic: removed all voters", "goroutine 1:", exited}, false, "panic: removed all voters"},
		"a missing program":        {[]string{Launching, CannotLaunch + ": no such file", exited}, false, CannotLaunch + ": no such file"},
		"an empty journal":         {nil, true, ""},
	} {
		if got := LastComplaint(strings.Join(c.lines, "\n")+"\n", c.running); got != c.want {
			t.Errorf("%s: got %q; want %q", name, got, c.want)
		}
	}
}
