package controlplane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/provider"
	"github.com/kubetier/pulumi-kubetier/internal/talosapi"
)

// afterMove says what comes next, by direction.
var afterMove = map[string]string{
	etcdtier.In:  "the data is on the tier. Take move out of the EtcdTier and run `pulumi up`, which closes the ports that the move needed",
	etcdtier.Out: "the data is on the control-plane machines. Remove the EtcdTier and the etcd input and run `pulumi up`; the tier's backups have stopped",
}

var errMoving = errors.New("etcd.move: the data has not finished moving; put the EtcdTier and its move back, and run `pulumi up` until it succeeds")

// checkMove keeps the tier and its move in place until the move has finished.
func checkMove(call *provider.Call[MachinesInputs, MachinesOutputs]) error {
	in, was := call.In, call.OldIn
	if was == nil {
		return nil
	}
	if in.Move == "" && (call.Old.Moving != "" || in.Stacked != was.Stacked) {
		return errMoving
	}
	// With other machines, a move the other way may have been killed in between.
	if in.Move != "" && in.Move == was.Move && call.Old.Moving == "" && maps.Equal(in.Machines, was.Machines) {
		call.Warn("%s", afterMove[in.Move])
	}
	return nil
}

// checkTopology repeats checkMove against what really runs, which a killed deployment may have changed.
func (r *rollout) checkTopology(v view) error {
	other := v.first(func(m *status) bool { return m.phase == configured && m.config.IsLinked() == r.in.Stacked })
	if r.in.Move == "" && (other != nil || v.shared) {
		return errMoving
	}
	return nil
}

// checkStrays is checkTopology before anything is deleted. Machines that the state does not know show that a deployment was killed.
func checkStrays(ctx context.Context, call *provider.Call[MachinesInputs, MachinesOutputs]) error {
	in := call.In
	recorded := func(address string) bool {
		return slices.ContainsFunc(call.Old.Machines, func(m Machine) bool { return m.Address == address })
	}
	if in.Move != "" || !call.Known("running", "secrets") || len(slices.DeleteFunc(slices.Clone(in.Running), recorded)) == 0 {
		return nil
	}
	d, err := newDialer(in.Secrets, in.Balancer)
	if err != nil {
		return err
	}
	r := &rollout{dialer: d, in: in, misses: map[uint64]int{}, unready: map[string]int{}}
	for _, address := range in.Running {
		r.old = append(r.old, Machine{Address: address, PrivateIP: address})
	}
	v, err := r.survey(ctx)
	return errors.Join(err, r.checkTopology(v))
}

func (r *rollout) addresses() (addresses []string) {
	for _, m := range slices.Concat(r.wanted, r.old) {
		addresses = append(addresses, m.Address)
	}
	return addresses
}

// move is a replacement of all machines, during which etcd has members on both the control plane and the tier.
// Old and new API servers then serve the same cluster.
func (r *rollout) move(ctx context.Context) error {
	if r.out.ClusterUID == "" {
		return errors.New("etcd.move: this cluster has never served, so there is no data to move; destroy it, and make it anew")
	}
	var err error
	if r.mover, err = etcdtier.NewMover(r.in.Handover, r.etcdCA, r.out.ClusterUID, r.call); err != nil {
		return err
	}
	r.out.Moving = r.in.Move
	before, after := r.mover.Enter, r.mover.Close
	if r.in.Move == etcdtier.Out {
		before, after = r.seed, r.mover.Leave
	}
	if err := before(ctx, r.addresses()); err != nil {
		return err
	}
	if err := r.run(ctx); err != nil {
		return err
	}
	if err := after(ctx, r.addresses()); err != nil {
		return err
	}
	r.out.Moving = ""
	r.call.Warn("%s", afterMove[r.in.Move])
	return nil
}

// seed makes one new machine a voter in the tier's cluster. The others then join through it, as Talos has them do.
func (r *rollout) seed(ctx context.Context, addresses []string) error {
	shared, err := r.mover.Open(ctx, addresses, r.wanted[0].PrivateIP, r.configs[r.wanted[0].Key].EtcdQuotaMib())
	if err != nil || !shared {
		return err
	}
	v, err := r.survey(ctx)
	// Talos looks for etcd on the machines whose API servers are in service.
	if err != nil || v.first(func(m *status) bool { return m.role == voter && m.healthy && (m.wanted || m.ready && !m.withdrawn) }) != nil {
		return err
	}
	m := v.machines[0]
	config, err := r.configFor(v, m)
	if err != nil {
		return err
	}
	if err := r.checkHostname(ctx, v, m, config); err != nil {
		return err
	}
	// The member is named after the host. Knowing that name before the first config spares the machine a reboot.
	var name, running string
	err = r.await(ctx, fmt.Sprintf("the host name of %s", m.Machine), func() error {
		now, tls := &status{Machine: m.Machine}, talosapi.MaintenanceTLS()
		if r.probe(ctx, now); now.phase == configured {
			running, tls = now.config.Text, named(r.talosTLS, m.PrivateIP)
		}
		return callTalos(ctx, m.Machine, tls, func(ctx context.Context, client *talosapi.Client) (err error) {
			name, err = client.Hostname(ctx)
			return err
		})
	})
	if err != nil {
		return err
	}
	name = config.MemberName(name)
	members, err := r.mover.Admit(ctx, name, m.PrivateIP)
	if err != nil || members == "" {
		return err
	}
	joining, err := config.Joining(members)
	if err != nil {
		return err
	}
	if running == "" {
		err = r.joinWith(ctx, v, m, joining)
	} else if running != joining.Text {
		err = r.apply(ctx, m.Machine, joining, talosapi.Reboot)
	}
	if err != nil {
		return err
	}
	if err := r.mover.Promote(ctx, m.PrivateIP); err != nil {
		return err
	}
	return r.apply(ctx, m.Machine, config, talosapi.NoReboot)
}
