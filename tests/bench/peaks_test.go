//go:build bench

package bench_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

// peaks holds the most resident memory, in MB, that any one process of each kind has had. It is the kernel's VmHWM, so it
// includes mapped files: a process's own program, and the database that etcdutl or a trial etcd maps.
type peaks struct{ agent, children, plugin float64 }

// process is one of the lab's, which include those of its machines.
type process struct {
	parent, program string
	peak            float64
}

func (p process) isAgent() bool { return strings.HasPrefix(p.program, "/opt/kubetier/agent") }

// peaksDuring measures the processes while do runs. It has to sample them, because many end before do returns.
func peaksDuring(t *testing.T, do func()) (most peaks) {
	for id, p := range processes() {
		// This makes the kernel forget the peak so far.
		if p.isAgent() {
			if err := os.WriteFile("/proc/"+id+"/clear_refs", []byte("5"), 0); err != nil {
				t.Fatal(err)
			}
		}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for samples := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-samples:
				most.add(processes())
			}
		}
	}()
	func() {
		defer func() { close(stop); <-stopped }()
		do()
	}()
	if most.add(processes()); most.agent == 0 || most.plugin == 0 {
		t.Fatalf("the agents or the plugin were never seen: %+v", most)
	}
	return most
}

func (most *peaks) add(all map[string]process) {
	for _, p := range all {
		switch {
		case p.isAgent():
			most.agent = max(most.agent, p.peak)
		case all[p.parent].isAgent():
			most.children = max(most.children, p.peak)
		case filepath.Base(p.program) == "pulumi-resource-kubetier":
			most.plugin = max(most.plugin, p.peak)
		}
	}
}

var parentAndPeak = regexp.MustCompile(`(?s)\nPPid:\s+(\d+)\n.*\nVmHWM:\s+(\d+)`)

// processes returns the running processes by ID. Any of them may end while it is read.
func processes() map[string]process {
	all := map[string]process{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		line, _ := os.ReadFile(dir + "/cmdline")
		status, _ := os.ReadFile(dir + "/status")
		if match := parentAndPeak.FindSubmatch(status); match != nil {
			program, _, _ := strings.Cut(string(line), "\x00")
			kib, _ := strconv.ParseFloat(string(match[2]), 64)
			all[filepath.Base(dir)] = process{parent: string(match[1]), program: program, peak: kib * 1024 / 1e6}
		}
	}
	return all
}
