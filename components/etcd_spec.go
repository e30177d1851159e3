package components

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcdnode"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/membership"
	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// etcdSpec is an EtcdTier's checked arguments.
type etcdSpec struct {
	network                                  *NetworkRef
	name, domain, version, archiveURL        inputs.Value[string]
	deadline, spread, monitoring             inputs.Value[string]
	adminCidrs, clientCidrs                  inputs.Value[[]string]
	tuning                                   inputs.Value[map[string]string]
	quotaMib, defragmentMib, certificateDays inputs.Value[int]
	access                                   string
	public, balanced                         bool
	backups                                  backupSpec
	alarms                                   *EtcdAlarms
	nodes                                    []etcdNodeSpec
	tierTags                                 tagSet
	move                                     string
	clientCA                                 *suppliedCA
}

type etcdNodeSpec struct {
	hardware
	key                   string
	zone, image, checksum inputs.Value[string]
}

func readEtcdSpec(r *inputs.Reader, name string, args *EtcdTierArgs, offers *catalog) etcdSpec {
	args.Network = args.Network.tidy(r, "network")
	args.Network.readRange(r)
	archive := args.Archive
	if archive == nil {
		archive = &EtcdArchive{}
	}
	s := etcdSpec{
		network: args.Network, access: args.Access, public: args.Access != "private", balanced: args.LoadBalancer, alarms: args.Alarms,
		name:            r.String("name", args.Name).Default(name).Check(names.Label),
		domain:          args.Network.readDomain(r),
		version:         r.String("version", args.Version).Check(names.Version).Check(etcdnode.CheckVersion),
		archiveURL:      r.String("archive.url", archive.URL).Check(downloadURL).Default(etcdnode.DefaultArchiveURL),
		deadline:        r.String("deadline", args.Deadline).Check(names.Duration),
		spread:          r.String("retrySpread", args.RetrySpread).Check(names.Duration),
		monitoring:      r.String("monitoringSecurityGroupId", args.MonitoringSecurityGroupID).Check(names.ID("sg")),
		adminCidrs:      readCIDRs(r, "adminCidrs", args.AdminCidrs, notEveryone),
		clientCidrs:     readCIDRs(r, "clientCidrs", args.ClientCidrs, notEveryone),
		quotaMib:        r.Int("quotaMib", args.QuotaMib).Check(inputs.Between(1, 64<<10)),
		defragmentMib:   r.Int("defragmentMib", args.DefragmentMib).Check(inputs.Between(0, 64<<10)),
		certificateDays: r.Int("certificateDays", args.CertificateDays).Check(inputs.Between(1, 3650)),
		backups:         readBackups(r, args),
	}
	s.clientCidrs = inputs.Each(s.clientCidrs, func(cidr string) (string, error) {
		if slices.Contains(s.adminCidrs.V, cidr) {
			return "", errors.New("is in adminCidrs too, and AWS refuses a rule twice; take it out here")
		}
		return cidr, nil
	})
	s.move, s.clientCA = readMove(args.Move, s.version), readAuthority(r, "clientCa", args.ClientCa)
	s.tuning = readTuning(r.StringMap("extraArgs", args.ExtraArgs), s.version)
	own := tagSet{}.with("kubetier:cluster", s.name.V, s.name).with("kubetier:tier", "etcd")
	group := readHardware(r, "", args.InstanceType, args.Disk, args.Tags, hardware{tags: own})
	s.tierTags = group.tags
	s.tierTags.checkForRole(r)
	image := r.String("image", args.Image).Check(names.ID("ami"))
	sums := inputs.Entries(r.StringMap("archive.sha256", archive.Sha256), checksumEntry)
	for _, key := range inputs.Keys(args.Nodes) {
		node, path := args.Nodes[key], "nodes."+key+"."
		inputs.Plain(r, "nodes."+key, key).Check(names.Label)
		n := etcdNodeSpec{
			key:      key,
			hardware: readHardware(r, path, node.InstanceType, node.Disk, node.Tags, group),
			zone:     args.Network.readZone(r, path+"zone", node.Zone, s.public),
			image:    r.String(path+"image", node.Image).Check(names.ID("ami")).Or(image),
		}
		offers.checkImage(r, n.image, n.instanceType)
		n.checksum = s.checksum(r, n, sums)
		// The database, a snapshot of it, a restore and the data set aside can all be there at once.
		if need := 4*s.quotaMib.V/1024 + 2; s.quotaMib.Known() && n.size.Known() && n.size.V < need {
			n.size.Fail("is too small for a quota of %d MiB; use at least %d", s.quotaMib.V, need)
		}
		s.nodes = append(s.nodes, n)
	}
	if args.Nodes != nil {
		s.checkShape(r)
	}
	if _, err := etcdnode.UserData(s.boot(etcdNodeSpec{key: strings.Repeat("k", 32)}, "tierid00")); err != nil {
		s.tuning.Fail("%v", err)
	}
	return s
}

// notEveryone refuses ranges so wide that they are the internet in one piece or a few.
func notEveryone(cidr string) (string, error) {
	if names.Internet(cidr) {
		return "", errors.New("opens etcd to the internet; give only the ranges that you work from")
	}
	return cidr, nil
}

func downloadURL(text string) (string, error) {
	if u, err := url.Parse(text); err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", errors.New("is not a URL; write it like https://mirror.example.com/etcd-v{version}-linux-{arch}.tar.gz")
	}
	return text, nil
}

var sha256Form = regexp.MustCompile(`^\s*[0-9a-fA-F]{64}\s*$`)

func checksumEntry(architecture, sum string) error {
	if architecture != "amd64" && architecture != "arm64" {
		return errors.New("is not for an architecture; use the key amd64 or arm64")
	}
	if !sha256Form.MatchString(sum) {
		return errors.New("is not a SHA-256; give its 64 hexadecimal digits")
	}
	return nil
}

func (s etcdSpec) checksum(r *inputs.Reader, n etcdNodeSpec, sums inputs.Value[map[string]string]) inputs.Value[string] {
	sum := inputs.Plain(r, "archive.sha256", strings.ToLower(strings.TrimSpace(sums.V[n.architecture()])))
	sum.Origin = inputs.From(sums, s.version, n.instanceType)
	if sum.V == "" {
		sum.V = etcdnode.Checksum(s.version.V, n.architecture())
	}
	if sum.V == "" && sum.Known() && s.version.Known() {
		r.Fail("version", s.version.V, "has no built-in checksum; set archive.sha256.%s from the release's SHA256SUMS", n.architecture())
	}
	return sum
}

func readTuning(given inputs.Value[map[string]string], version inputs.Value[string]) inputs.Value[map[string]string] {
	given = inputs.Trimmed(given, func(name string) string { return strings.TrimLeft(strings.TrimSpace(name), "-") })
	if !version.Known() {
		return given
	}
	return inputs.Entries(given, func(name, value string) error { return etcdnode.CheckFlag(version.V, name, value) }).
		Check(func(tuning map[string]string) (map[string]string, error) { return tuning, etcdnode.CheckTiming(tuning) })
}

// checkShape judges the number of members and their spread over zones.
func (s etcdSpec) checkShape(r *inputs.Reader) {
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
		if size > 1 && s.network != nil && len(s.network.Subnets) > 1 && size-perZone[zone] < membership.Quorum(size) {
			r.Warn("nodes", "%d of %d members are in %s, so losing that zone loses the quorum; spread them over three zones", perZone[zone], size, zone)
		}
	}
}

func (s etcdSpec) boot(n etcdNodeSpec, tierID string) etcdnode.Boot {
	return etcdnode.Boot{
		Key: n.key, Parameters: etcdnode.ParameterPath(tierID), Version: s.version.V, Architecture: n.architecture(),
		SHA256: n.checksum.V, Flags: etcdnode.Flags(s.version.V, s.quotaMib.V, s.tuning.V),
	}
}

// host returns a name in the private zone, such as etcd.demo.kubetier.internal for "etcd".
func (s etcdSpec) host(label string) inputs.Value[string] {
	host := s.domain
	host.V, host.Origin = fmt.Sprintf("%s.%s.%s", label, s.name.V, s.domain.V), inputs.From(s.name, s.domain)
	return host
}
