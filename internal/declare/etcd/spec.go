package etcd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/compat"
	"github.com/kubetier/pulumi-kubetier/internal/declare"
	etcdboot "github.com/kubetier/pulumi-kubetier/internal/etcd/boot"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/plan"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/quorum"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// Spec holds an EtcdTier's arguments.
type Spec struct {
	TierName                inputs.Value[string]
	Network                 *declare.Network
	Access                  string
	Balanced                bool
	AdminCidrs, ClientCidrs inputs.Value[[]string]
	MonitoringGroup         inputs.Value[string]
	ExtraGroups             inputs.Value[[]string]
	Identity                IdentitySpec

	// Group holds what the nodes inherit. It has no zone.
	Group NodeSpec
	// Nodes is nil if the user left it out.
	Nodes   map[string]NodeSpec
	Spares  map[string]NodeSpec
	Healing HealingSpec

	Version, Generation, ArchiveURL          inputs.Value[string]
	Checksums, ExtraArgs                     inputs.Value[map[string]string]
	QuotaMib, DefragmentMib, CertificateDays inputs.Value[int]
	Deadline, RetrySpread                    inputs.Value[string]

	Backups     BackupSpec
	RestoreFrom inputs.Value[string]
	Move        string
	Rotate      inputs.Value[string]
	ClientCA    *SuppliedCA
	Alarms      *AlarmSpec

	// Check fills in the rest.
	domain        inputs.Value[string]
	restoreSource reconcile.Source
	// restoreKeys are the KMS keys that the machines may only decrypt with.
	restoreKeys   []inputs.Value[string]
	tags          declare.Tags
	nodes, spares []node
}

// NodeSpec holds the arguments of the machine of one member or spare.
type NodeSpec struct {
	declare.HardwareSpec
	Zone, Image inputs.Value[string]
}

// node is a checked NodeSpec, with what it inherits filled in.
type node struct {
	declare.Hardware
	key                   string
	zone, image, checksum inputs.Value[string]
}

// Check records the mistakes in r, and brings the values into their normal form.
func (s *Spec) Check(r *inputs.Reader, catalog *declare.Catalog) {
	s.Network = s.Network.Normalized(r, "network")
	s.Network.CheckRange(r)
	s.TierName = s.TierName.Check(names.Label)
	s.domain = s.Network.CheckDomain(r)
	s.Version = s.Version.Check(names.Version).Check(func(v string) (string, error) { return v, compat.CheckEtcdVersion(v) })
	s.ArchiveURL = s.ArchiveURL.Check(downloadURL).Default(etcdboot.DefaultArchiveURL)
	s.Deadline, s.RetrySpread = s.Deadline.Check(names.Duration), s.RetrySpread.Check(names.Duration)
	s.checkClients()
	s.ExtraGroups = declare.CheckExtraGroups(s.ExtraGroups)
	s.Identity.check(s.Network.Region())
	s.QuotaMib = s.QuotaMib.Check(inputs.Between(1, 64<<10))
	s.DefragmentMib = s.DefragmentMib.Check(inputs.Between(0, 64<<10))
	s.CertificateDays = s.CertificateDays.Check(inputs.Between(1, 3650))
	s.Backups.check()
	s.checkRestore()
	s.checkKeys(r)
	s.checkMove()
	s.Rotate = s.Rotate.Check(names.RotateValue)
	s.ClientCA.check(r)
	s.checkExtraArgs()
	s.checkNodes(r)
	s.checkLaunches(r, catalog)
	s.checkHealing(r)
	s.checkIsolation(r)
	if err := etcdboot.CheckSize(s.boot(node{key: strings.Repeat("k", names.MaxLabel)}, "tierid00")); err != nil {
		s.ExtraArgs.Fail("%v", err)
	}
}

func (s *Spec) public() bool { return s.Access != "private" }

// nodesAndSpares returns every machine in the order of the keys, so that moving a key between the two changes no list.
func (s *Spec) nodesAndSpares() []node {
	return slices.SortedFunc(slices.Values(slices.Concat(s.nodes, s.spares)), func(a, b node) int { return strings.Compare(a.key, b.key) })
}

func (s *Spec) checkClients() {
	s.MonitoringGroup = s.MonitoringGroup.Check(names.ID("sg"))
	s.AdminCidrs = declare.CheckCIDRs(s.AdminCidrs, notEveryone)
	s.ClientCidrs = declare.CheckCIDRs(s.ClientCidrs, notEveryone)
}

// notEveryone refuses a range so wide that it covers all or much of the internet.
func notEveryone(cidr string) (string, error) {
	if names.Internet(cidr) {
		return "", errors.New("opens etcd to the internet; give only the ranges that you work from")
	}
	return cidr, nil
}

func (s *Spec) checkMove() {
	if s.Move != "" {
		s.Version = s.Version.Check(func(v string) (string, error) { return v, compat.CheckEtcdMove(v, s.Move) })
	}
}

func (s *Spec) checkExtraArgs() {
	s.ExtraArgs = inputs.Trimmed(s.ExtraArgs, func(name string) string { return strings.TrimLeft(strings.TrimSpace(name), "-") })
	if !s.Version.Known() {
		return
	}
	s.ExtraArgs = inputs.Entries(s.ExtraArgs, func(name, value string) error { return etcdboot.CheckFlag(s.Version.V, name, value) })
	// If a flag is wrong by itself, extraArgs is no longer known, and Entries checks no more of it.
	problems := etcdboot.CheckStart(s.Version.V, s.ExtraArgs.V)
	s.ExtraArgs = inputs.Entries(s.ExtraArgs, func(name, _ string) error {
		i := slices.IndexFunc(problems, func(p etcdboot.Problem) bool { return p.Flag == name })
		if i < 0 {
			return nil
		} else if s.ExtraArgs.Secret {
			return errors.New("would keep etcd from starting; to see why, preview it while extraArgs is not secret")
		}
		return fmt.Errorf("would keep etcd from starting: it %s", problems[i].Reason)
	})
}

func (s *Spec) checkNodes(r *inputs.Reader) {
	own := declare.Tags{}.With("kubetier:cluster", s.TierName.V, s.TierName).With("kubetier:tier", "etcd")
	group := s.Group.Check(r, declare.Hardware{Tags: own})
	s.tags = group.Tags
	s.tags.CheckForRole(r)
	image := s.Group.Image.Check(names.ID("ami"))
	s.Checksums = inputs.Entries(s.Checksums, checksumEntry)
	check := func(path, key string, given NodeSpec) node {
		inputs.Plain(r, path+"."+key, key).Check(names.Label)
		n := node{
			key:      key,
			Hardware: given.Check(r, group),
			zone:     s.Network.CheckZone(given.Zone, s.public()),
			image:    given.Image.Check(names.ID("ami")).Or(image),
		}
		n.checksum = s.checksum(r, n)
		if need := plan.DiskFor(s.QuotaMib.V); s.QuotaMib.Known() && n.Size.Known() && n.Size.V < need {
			n.Size.Fail("is too small for %s; use at least %s", s.QuotaMib.Mention(), s.QuotaMib.Show(need))
		}
		return n
	}
	for _, key := range inputs.Keys(s.Nodes) {
		s.nodes = append(s.nodes, check("nodes", key, s.Nodes[key]))
	}
	for _, key := range inputs.Keys(s.Spares) {
		s.spares = append(s.spares, check("spares", key, s.Spares[key]))
	}
	if s.Nodes != nil {
		s.checkFaultTolerance(r)
	}
}

// checkFaultTolerance checks the number of members and their spread over zones.
func (s *Spec) checkFaultTolerance(r *inputs.Reader) {
	size := len(s.nodes)
	if size == 0 || size > 7 {
		r.Fail("nodes", nil, "has %d members; give 1, 3, 5 or 7", size)
		return
	}
	if size%2 == 0 {
		r.Warn("nodes", "%d members survive no more failures than %d; use an odd number", size, size-1)
	}
	perZone := map[string]int{}
	for _, n := range s.nodes {
		if n.zone.Known() {
			perZone[n.zone.V]++
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(perZone)) {
		if size > 1 && s.Network != nil && len(s.Network.Subnets) > 1 && size-perZone[zone] < quorum.Majority(size) {
			r.Warn("nodes", "%d of %d members are in %s, so losing that zone loses the quorum; spread them over three zones", perZone[zone], size, zone)
		}
	}
}
