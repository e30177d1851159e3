package talosnode

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kubelet"
	"github.com/kubetier/pulumi-kubetier/tests/talosnode/loop"
)

// sequence is a way of stopping the machine: Reboot, Shutdown or Reset in pkg/runtime/v1alpha1/v1alpha1_sequencer.go.
type sequence struct {
	stage         runtime.MachineStage
	drain, reboot bool
	reset         *machine.ResetRequest
}

// request starts a sequence, unless one is waiting already.
func (n *node) request(s sequence) {
	select {
	case n.power <- s:
	default:
	}
}

// stop fails only if a graceful reset cannot leave etcd, and then the machine stays up, without its pods.
func (n *node) stop(ctx context.Context, s sequence) error {
	log.Printf("machine is %s", s.stage)
	n.stage.Set(s.stage)
	m := n.machine.Get()
	if client := n.kubeletClient.Get(); s.drain && client != nil {
		cordon, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if loop.Retry(cordon, "cordon", time.Second, func() error { return n.mark(cordon, m, true) }) {
			kubelet.Drain(ctx, client, m.Nodename())
		}
	}
	n.stopPods()
	if s.reset.GetGraceful() && m.IsControlPlane() && n.etcd.Status.Get().State != "Finished" && !n.disk.IsEmpty(constants.EtcdDataPath) {
		if err := n.etcd.Leave(ctx); err != nil {
			return err
		}
	}
	n.etcd.Stop()
	if err := n.wipe(s.reset); err != nil {
		log.Printf("reset: %v", err)
	}
	return nil
}

// stopPods gives the pods the time that the kubelet's graceful shutdown gives critical ones. They die with the machine.
func (n *node) stopPods() {
	stopped := make(chan struct{})
	go func() {
		n.podsTask.Stop()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(constants.KubeletShutdownGracePeriodCriticalPods):
	}
}

func (n *node) wipe(reset *machine.ResetRequest) error {
	if reset == nil || reset.Mode == machine.ResetRequest_USER_DISKS {
		return nil
	}
	var err error
	wiped := false
	for _, partition := range reset.SystemPartitionsToWipe {
		if partition.Wipe {
			err, wiped = errors.Join(err, n.disk.Wipe(partition.Label)), true
		}
	}
	if !wiped {
		return n.disk.WipeAll()
	}
	return err
}
