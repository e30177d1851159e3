package reconcile

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
)

// TestMoveSimulation moves a cluster in or out, and sometimes turns back half way. The world itself checks that no step
// costs the quorum, and that every leader has every acknowledged write.
func TestMoveSimulation(t *testing.T) {
	move := Move{StackedCA: newAuthority(t, "stacked"), PeerCA: newAuthority(t, "peer"), ClusterUID: worldUID}
	simulate(t, func(w *world) { (&moveHistory{world: w, move: move}).play() }, append(
		everyFaultAt("get", "snapshot", "trust", "drain", "add", "start", "promote", "move-leader", "hold", "remove", "reset", "write", "lock"),
		"moved in", "moved out", "turned back with members on both sides", "turned back with a learner",
		"a machine was given up",
	))
}

func newAuthority(t *testing.T, name string) client.Authority {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: worldCertificate.NotAfter, IsCA: true, BasicConstraintsValid: true}
	cert, badCert := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, badKey := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(badCert, badKey); err != nil {
		t.Fatal(err)
	}
	return client.Authority{
		Cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		Key:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}
}

// moveHistory plays the user, and the control plane's rollout as far as etcd can tell.
type moveHistory struct {
	*world
	move      Move
	cluster   *cluster
	direction string
	state     State
	// nodes are the tier's wanted machines, and planes the wanted control-plane machines that run stacked etcd.
	nodes, planes []string
	planeCount    int
}

func (h *moveHistory) play() {
	h.writeChance, h.direction = 0.3, pick(h.world, In, Out)
	h.move.StackedDialer = stackedDialer{h.world}
	h.nodes, h.planeCount = []string{"a1", "b1", "c1"}[:pick(h.world, 1, 1, 3)], pick(h.world, 1, 1, 3)
	for _, label := range h.nodes {
		h.launch(label, pick(h.world, 1, agentapi.Protocol))
	}
	if h.direction == In {
		h.cluster = h.establish(h.launchPlanes()...)
	} else {
		h.cluster = h.establish(h.machines...)
		h.state.ClusterID = formatID(h.cluster.id)
	}
	h.turn(h.direction)
	h.onReset = func(m *machine) {
		if h.cluster.committed.member(m.disk.id) != nil {
			h.violate("%s was reset while it is a member", m.label)
		}
	}
	h.planFaults(1+h.random.IntN(3), 12+8*len(h.machines), h.mayBreak)
	turnsBack := h.chance(0.5)
	if !h.repeat(func() bool {
		err := h.up()
		if err != nil && turnsBack {
			turnsBack = false
			h.turnBack()
		}
		return err == nil
	}) {
		return
	}
	h.counts["moved "+h.direction]++
	if len(h.clusters) != 1 {
		h.violate("a second cluster was founded")
	}
	if h.direction == Out {
		h.expectVoters(h.cluster, h.planes)
		return
	}
	h.expectVoters(h.cluster, h.nodes)
	if m := h.findMachine(func(m *machine) bool { return m.trustsStacked }); m != nil {
		h.violate("%s still trusts the stacked CA", m.label)
	}
}

// mayBreak allows one lasting fault, and only while the cluster can spare a voter. Nothing can be restored in a move.
func (h *moveHistory) mayBreak(*machine) bool {
	voters := slices.DeleteFunc(slices.Clone(h.cluster.committed.members), func(m *pb.Member) bool { return m.IsLearner })
	return len(voters) >= 3 && h.counts[string(terminated)]+h.counts[string(diskFull)]+h.counts[string(logDamaged)] == 0
}

func (h *moveHistory) launchPlanes() (machines []*machine) {
	for range h.planeCount {
		machines = append(machines, h.launch(fmt.Sprint("s", h.nextSerial()), 0))
	}
	return machines
}

// turn sets the direction, which replaces every control-plane machine. The world has none of those that are linked.
func (h *moveHistory) turn(direction string) {
	if h.direction, h.planes = direction, nil; direction == Out {
		for _, m := range h.launchPlanes() {
			h.planes = append(h.planes, m.label)
		}
	}
}

func (h *moveHistory) turnBack() {
	members := h.cluster.committed.members
	onTier := func(m *pb.Member) bool { return !strings.HasPrefix(labelAt(m.PeerURLs), "s") }
	if slices.ContainsFunc(members, onTier) && slices.ContainsFunc(members, func(m *pb.Member) bool { return !onTier(m) }) {
		h.counts["turned back with members on both sides"]++
	}
	if slices.ContainsFunc(members, func(m *pb.Member) bool { return m.IsLearner }) {
		h.counts["turned back with a learner"]++
	}
	h.turn(map[string]string{In: Out, Out: In}[h.direction])
}

// up deploys the tier and then the control plane.
func (h *moveHistory) up() error {
	h.nodes = h.refreshed(h.nodes)
	for i, label := range h.refreshed(h.planes) {
		if h.planes[i] = label; h.machine(label) == nil {
			h.launch(label, 0)
		}
	}
	tier := h.tier(h.nodes...)
	tier.Spec.Move = h.direction
	_, err := h.run("with move "+h.direction, func(ctx context.Context) error {
		state, err := tier.Apply(ctx, h.state)
		if !h.killed {
			h.state = *state
		}
		if err != nil {
			return err
		}
		if h.direction == In {
			return h.moveIn(ctx, NewMover(tier, h.move))
		}
		return h.moveOut(ctx, NewMover(tier, h.move))
	})
	if err != nil {
		h.giveUpOnBrokenMachines(err)
	}
	return err
}

// giveUpOnBrokenMachines terminates a machine that an error names, if its member can never run again.
func (h *moveHistory) giveUpOnBrokenMachines(err error) {
	for _, m := range slices.Clone(h.machines) {
		if (m.full || m.stacked() && m.crashes()) && strings.Contains(err.Error(), m.name) {
			h.counts["a machine was given up"]++
			h.record(storyEvent, "the user terminates", m.label, nil)
			h.terminate(m)
		}
	}
}

func (h *moveHistory) addresses() (addresses []string) {
	for _, m := range h.machines {
		if m.stacked() {
			addresses = append(addresses, m.label)
		}
	}
	return addresses
}

// moveIn has the order of rollout.Rollout.Move.
func (h *moveHistory) moveIn(ctx context.Context, mover *Mover) error {
	if err := mover.Enter(ctx, h.addresses()); err != nil {
		return err
	}
	for _, label := range h.addresses() {
		if err := mover.Release(ctx, h.addresses(), label); err != nil {
			return err
		}
		h.powerOff(label)
	}
	return mover.Close(ctx, h.addresses())
}

func (h *moveHistory) powerOff(label string) {
	if m := h.machine(label); m != nil {
		if m.disk != nil && h.cluster.committed.member(m.disk.id) != nil {
			h.violate("%s is powered off while it is a member", label)
		}
		h.terminate(m)
	}
}

// moveOut has the order of rollout.Rollout.Move.
func (h *moveHistory) moveOut(ctx context.Context, mover *Mover) error {
	first := h.machine(h.planes[0])
	if first == nil {
		return fmt.Errorf("%s was terminated while the tier was deployed", h.planes[0])
	}
	tierHasMembers, err := mover.Open(ctx, h.addresses(), first.label, worldQuotaMib)
	if err == nil && tierHasMembers && h.stackedVoter() == nil {
		err = h.addFirstStackedMember(ctx, mover, first)
	}
	if err == nil {
		err = h.rollOut(ctx)
	}
	if err == nil {
		err = mover.Leave(ctx, h.addresses())
	}
	return err
}

func (h *moveHistory) addFirstStackedMember(ctx context.Context, mover *Mover, first *machine) error {
	initialCluster, err := mover.Admit(ctx, first.name, first.label)
	if err != nil || initialCluster == "" {
		return err
	}
	if err := h.awaitTalos(ctx, first.name+" to start", func() bool {
		return first.disk != nil || h.online(first) && h.join(first, initialCluster) == nil
	}); err != nil {
		return err
	}
	return mover.Promote(ctx, first.label)
}

func (h *moveHistory) stackedVoter() *machine {
	return h.findMachine(func(m *machine) bool { return m.stacked() && m.ready && h.healthy(m) })
}

// awaitTalos makes a try at each tick until one succeeds.
func (h *moveHistory) awaitTalos(ctx context.Context, what string, try func() bool) error {
	for deadline := h.now.Add(time.Minute); h.now.Before(deadline); h.pass(tick) {
		if ctx.Err() != nil || try() {
			return ctx.Err()
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}

// rollOut does what the rollout and Talos do once a stacked member votes: the wanted machines join through it, and
// the old ones leave.
func (h *moveHistory) rollOut(ctx context.Context) error {
	// A machine that has begun to join comes first, since etcd takes one learner at a time.
	begun := slices.DeleteFunc(slices.Clone(h.planes), func(label string) bool {
		return !slices.ContainsFunc(h.cluster.committed.members, func(m *pb.Member) bool { return labelAt(m.PeerURLs) == label })
	})
	for _, label := range append(begun, h.planes...) {
		m := h.machine(label)
		if m == nil {
			return errors.New(label + " is lost")
		}
		if err := h.awaitTalos(ctx, m.name+" to be a healthy voter", func() bool { return h.removeOldStacked(false) && h.joinStacked(m) }); err != nil {
			return err
		}
	}
	return h.awaitTalos(ctx, "the old members to leave", func() bool { return h.removeOldStacked(true) })
}

// removeOldStacked reports whether the unwanted stacked members are gone. Unless all is set, the healthy ones stay.
func (h *moveHistory) removeOldStacked(all bool) bool {
	for _, member := range h.cluster.committed.members {
		label, m := labelAt(member.PeerURLs), h.host(h.cluster, member.ID)
		if IsMember(member.Name) || slices.Contains(h.planes, label) || !all && m != nil && m.ready && h.healthy(m) {
			continue
		}
		via := h.findMachine(func(via *machine) bool { return via != m && via.stacked() && via.ready && h.healthy(via) })
		if via == nil || h.removeMember(via, member.ID) != nil {
			return false
		}
		h.record(callEvent, "the rollout removes", label, nil)
		h.powerOff(label)
	}
	return true
}

// joinStacked takes a machine as far towards being a voter as it can, and reports whether it is one.
func (h *moveHistory) joinStacked(m *machine) bool {
	via := h.stackedVoter()
	if via == nil || !h.online(m) {
		return false
	}
	if m.disk == nil {
		_ = h.addLearner(via, []string{m.peerURL}) // Without a learner, the join fails.
		var initialCluster []string
		for _, member := range h.cluster.committed.members {
			initialCluster = append(initialCluster, "host-"+labelAt(member.PeerURLs)+"="+member.PeerURLs[0])
		}
		if h.join(m, strings.Join(initialCluster, ",")) != nil {
			return false
		}
		h.record(callEvent, "Talos joins", m.label, nil)
	}
	if !m.disk.votes() && m.running && h.serves(h.cluster) {
		_ = h.promote(h.cluster, m.disk.id) // The member's health shows whether it worked.
	}
	return m.ready && h.healthy(m)
}
