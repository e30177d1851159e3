//go:build linux

package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agent/etcdlog"
)

// ErrNothingToRun is the error of Launch on a machine that is not a member.
var ErrNothingToRun = errors.New("no data and no order to found or join; run `pulumi up --refresh`")

// NothingToRunStatus is the exit status for ErrNothingToRun, after which etcd's unit is not restarted.
const NothingToRunStatus = 78

// Launch replaces this process with etcd, which starts from its data or on a one-time order, and never otherwise.
func Launch() error {
	args, err := disk{}.launch()
	if errors.Is(err, ErrNothingToRun) {
		return err
	}
	fmt.Fprintln(os.Stderr, etcdlog.Launching)
	if err == nil {
		err = syscall.Exec(args[0], args, os.Environ())
	}
	return fmt.Errorf("%s: %w", etcdlog.CannotLaunch, err)
}

// launch uses up the order, records the start, and returns etcd's command line.
func (d disk) launch() ([]string, error) {
	var order map[string]string
	if err := errors.Join(d.read(orderFile, &order), os.RemoveAll(d.path(orderFile))); err != nil {
		return nil, err
	}
	if len(order) == 0 && !d.data().HasData() {
		return nil, ErrNothingToRun
	}
	starts := strings.Fields(d.text(startsFile))
	starts = append(starts[max(0, len(starts)-9):], strconv.FormatFloat(monotonic(), 'f', 3, 64))
	// These only inform the status, so etcd starts without them.
	notes := disk{root: d.root, group: os.Getgid()}
	if err := errors.Join(notes.writeText(startsFile, strings.Join(starts, " ")), notes.writeText(trustedFile, d.text(peerTrustFile))); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	flags := map[string]string{"initial-cluster-state": "existing"}
	if err := d.read(memberFile, &flags); err != nil || flags["name"] == "" {
		return nil, errors.Join(fmt.Errorf("cannot read %s", memberFile), err)
	}
	maps.Copy(flags, order)
	args := []string{d.path(programs + "/etcd")}
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		args = append(args, "--"+name+"="+flags[name])
	}
	return args, nil
}

// starts returns how many seconds ago etcd was started each of the last times, latest last.
func (d disk) starts() (ages []float64) {
	for text := range strings.FieldsSeq(d.text(startsFile)) {
		if at, err := strconv.ParseFloat(text, 64); err == nil {
			ages = append(ages, monotonic()-at)
		}
	}
	return ages
}

// monotonic reads a clock that all processes share, and that no correction of the time moves.
func monotonic() float64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // Linux always has this clock.
	return float64(now.Nano()) / 1e9
}
