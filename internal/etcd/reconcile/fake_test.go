package reconcile

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/client"
)

// fake is a tier in memory, and its Dialer and Reporter. A machine goes by a label such as a1: its key and a digit.
// The label is also its address. Tests run under synctest, so waits take no real time.
type fake struct {
	t *testing.T
	// mutex guards what concurrent probes write.
	mutex     sync.Mutex
	machines  map[string]*fakeMachine
	members   []*pb.Member
	clusterID uint64
	leader    uint64
	lastID    uint64
	openConns int
	// A member holds the lock until defragmentingUntil.
	defragmentingUntil time.Time

	// calls lists the calls that change something, such as "drain a1".
	calls    []string
	warnings []string
	// before runs before each such call, and can make it fail.
	before func(call string) error
}

type fakeMachine struct {
	label, key, instanceID string
	// memberID is the member whose data is on the disk, or 0.
	memberID         uint64
	restored, fenced string
	// The machine answers nothing before silentUntil.
	silentUntil time.Time
}

var (
	errSilent       = errors.New("no answer")
	fakeCertificate = &x509.Certificate{Raw: []byte("certificate"), NotAfter: time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)}
)

func newFake(t *testing.T) *fake {
	f := &fake{t: t, machines: map[string]*fakeMachine{}, before: func(string) error { return nil }}
	t.Cleanup(func() {
		if f.openConns != 0 {
			t.Errorf("%d connections were left open", f.openConns)
		}
	})
	return f
}

// tier returns a Tier that wants the given machines, and launches those that are new.
func (f *fake) tier(labels ...string) Tier {
	spec := Spec{Machines: map[string]Machine{}, Backups: true, QuotaMib: 64, Deadline: time.Minute, Spread: time.Second}
	for _, label := range slices.Sorted(maps.Keys(f.machines)) {
		spec.Running, spec.RunningIDs = append(spec.Running, label), append(spec.RunningIDs, f.machines[label].instanceID)
	}
	for _, label := range labels {
		if f.machines[label] == nil {
			f.machines[label] = &fakeMachine{label: label, key: label[:1], instanceID: "i-0000000" + label[1:] + label[:1]}
		}
		m := f.machines[label]
		spec.Machines[m.key] = Machine{InstanceID: m.instanceID, PrivateIP: label, Address: label, Certificate: Fingerprint(fakeCertificate.Raw)}
	}
	return Tier{Spec: spec, Dialer: f, Reporter: f}
}

func (f *fake) silence(label string, d time.Duration) {
	f.machines[label].silentUntil = time.Now().Add(d)
}

func (*fake) Status(string) {}

func (f *fake) Warn(format string, args ...any) {
	f.warnings = append(f.warnings, fmt.Sprintf(format, args...))
}

func (f *fake) record(verb, label string) error {
	call := strings.TrimSpace(verb + " " + label)
	if err := f.before(call); err != nil {
		return err
	}
	f.calls = append(f.calls, call)
	return nil
}

func (m *fakeMachine) name() string { return boot.MachineName(m.key, m.instanceID) }

func (m *fakeMachine) answers() bool { return m != nil && !time.Now().Before(m.silentUntil) }

func labelOf(peerURLs []string) string {
	label, _, _ := strings.Cut(strings.TrimPrefix(peerURLs[0], "https://"), ":")
	return label
}

func (f *fake) member(id uint64) *pb.Member {
	if i := slices.IndexFunc(f.members, func(m *pb.Member) bool { return m.ID == id }); i >= 0 {
		return f.members[i]
	}
	return nil
}

func (f *fake) hasQuorum() bool {
	balance := 0
	for _, member := range f.members {
		if m := f.machines[labelOf(member.PeerURLs)]; member.IsLearner {
			continue
		} else if m.answers() && m.memberID == member.ID {
			balance++
		} else {
			balance--
		}
	}
	return balance > 0
}

func (f *fake) found(m *fakeMachine) {
	f.clusterID++
	f.lastID++
	f.members = []*pb.Member{{ID: f.lastID, Name: m.name(), PeerURLs: []string{peerURL(m.label)}}}
	f.leader, m.memberID = f.lastID, f.lastID
}

func (f *fake) Agent(_ context.Context, address string) (*client.Agent, error) {
	m := f.machines[address]
	if !m.answers() {
		return nil, errSilent
	}
	state := agentapi.Running
	if m.memberID == 0 {
		state = agentapi.Empty
	}
	return &client.Agent{
		Orders: fakeAgent{fake: f, machine: m}, Certificate: fakeCertificate,
		Status: agentapi.Status{Name: m.name(), Key: m.key, PrivateIP: m.label, State: state, Uptime: 60, Restored: m.restored, Staged: m.fenced},
	}, nil
}

func (*fake) InstallAgent(context.Context, string, client.Programs) error { return errSilent }

func (f *fake) Member(_ context.Context, address string) (*client.Member, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	m := f.machines[address]
	if !m.answers() || f.member(m.memberID) == nil {
		return nil, errSilent
	}
	f.openConns++
	member := &client.Member{MemberAPI: fakeEtcd{fake: f, label: address}, Status: &pb.StatusResponse{
		Header: &pb.ResponseHeader{ClusterId: f.clusterID, MemberId: m.memberID}, Leader: f.leader, Version: "3.6.14",
	}}
	if !f.member(m.memberID).IsLearner {
		member.Healthy = f.hasQuorum()
		for _, entry := range f.members {
			member.List = append(member.List, &pb.Member{ID: entry.ID, Name: entry.Name, PeerURLs: entry.PeerURLs, IsLearner: entry.IsLearner})
		}
	}
	return member, nil
}

// fakeAgent panics on an order that it does not define.
type fakeAgent struct {
	agentapi.Orders
	*fake
	machine *fakeMachine
}

func (fakeAgent) Fetch(context.Context) error   { return nil }
func (a fakeAgent) Drain(context.Context) error { return a.record("drain", a.machine.label) }

func (a fakeAgent) Snapshot(context.Context, agentapi.Reason) (agentapi.Snapshot, error) {
	return agentapi.Snapshot{}, a.record("snapshot", a.machine.label)
}

func (fakeAgent) ReadLog(context.Context) (agentapi.Log, error) { return agentapi.Log{}, nil }

func (fakeAgent) ListSnapshots(context.Context, agentapi.Folder) ([]agentapi.Snapshot, error) {
	return nil, agentapi.ErrVersion1
}

func (a fakeAgent) Stage(context.Context, agentapi.Stage) (agentapi.Staged, error) {
	return agentapi.Staged{}, a.record("stage", a.machine.label)
}

func (a fakeAgent) Reset(_ context.Context, reset agentapi.Reset) error {
	err := a.record("reset", a.machine.label)
	if err == nil {
		a.machine.memberID, a.machine.restored, a.machine.fenced = 0, "", reset.Founds
	}
	return err
}

func (a fakeAgent) Restore(_ context.Context, id string) error {
	err := a.record("restore", a.machine.label)
	if err == nil {
		a.found(a.machine)
		a.machine.restored, a.machine.fenced = id, ""
	}
	return err
}

func (a fakeAgent) Start(_ context.Context, start agentapi.Start) error {
	m := a.machine
	if err := a.record("start", m.label); err != nil {
		return err
	}
	if start.Token != "" {
		a.found(m)
		return nil
	}
	for _, member := range a.members {
		if labelOf(member.PeerURLs) == m.label {
			member.Name, m.memberID, m.restored = m.name(), member.ID, start.Restored
		}
	}
	for _, member := range a.members {
		if !slices.Contains(strings.Split(start.InitialCluster, ","), member.Name+"="+member.PeerURLs[0]) {
			a.t.Errorf("%s starts with the initial cluster %q, which lacks %s", m.label, start.InitialCluster, member.Name)
		}
	}
	return nil
}

// fakeEtcd panics on a call that it does not define.
type fakeEtcd struct {
	client.MemberAPI
	*fake
	label string
}

func (e fakeEtcd) MemberAddAsLearner(_ context.Context, peerURLs []string) (*clientv3.MemberAddResponse, error) {
	if err := e.record("add", labelOf(peerURLs)); err != nil {
		return nil, err
	}
	e.lastID++
	e.members = append(e.members, &pb.Member{ID: e.lastID, PeerURLs: peerURLs, IsLearner: true})
	return nil, nil
}

func (e fakeEtcd) change(verb string, id uint64, do func()) error {
	err := e.record(verb, labelOf(e.member(id).PeerURLs))
	if err == nil {
		do()
	}
	return err
}

func (e fakeEtcd) MemberPromote(_ context.Context, id uint64) (*clientv3.MemberPromoteResponse, error) {
	return nil, e.change("promote", id, func() { e.member(id).IsLearner = false })
}

func (e fakeEtcd) MemberRemove(_ context.Context, id uint64) (*clientv3.MemberRemoveResponse, error) {
	return nil, e.change("remove", id, func() {
		e.members = slices.DeleteFunc(e.members, func(m *pb.Member) bool { return m.ID == id })
	})
}

func (e fakeEtcd) MoveLeader(_ context.Context, id uint64) (*clientv3.MoveLeaderResponse, error) {
	if e.machines[e.label].memberID != e.leader {
		return nil, errors.New("etcdserver: not leader")
	}
	return nil, e.change("move-leader", id, func() { e.leader = id })
}

func (e fakeEtcd) HoldStream(context.Context) error { return e.record("hold", e.label) }

func (e fakeEtcd) Lock(context.Context) (bool, error) {
	return !time.Now().Before(e.defragmentingUntil), nil
}

func (fakeEtcd) Unlock(context.Context) error { return nil }

func (e fakeEtcd) CheckWrite(context.Context) error { return e.record("write", "") }

func (e fakeEtcd) Close() error {
	e.openConns--
	return nil
}
