package components

import (
	"slices"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcdtier"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/kubetier/pulumi-kubetier/internal/link"
	"github.com/kubetier/pulumi-kubetier/internal/names"
	"github.com/kubetier/pulumi-kubetier/internal/talosconfig"
)

// stacked says whether the machines that are wanted hold the data themselves.
func (s *controlPlaneSettings) stacked() bool { return s.config.Link == nil }

// readLink works out where the data is to be.
func (s *controlPlaneSettings) readLink(r *inputs.Reader, args *ControlPlaneArgs) {
	if args.Etcd != nil {
		s.readMove(r, args.Etcd)
	}
	image := r.String("etcdLinkImage", args.EtcdLinkImage).Default(link.DefaultImage).Check(link.CheckImage)
	if args.Etcd == nil && args.EtcdLinkImage != nil {
		r.Warn("etcdLinkImage", "has no effect on stacked etcd; remove it, or link a tier with etcd")
	}
	if args.Etcd == nil || s.move == etcdtier.Out {
		// No machine can change from one kind to the other and keep serving.
		s.settings["stacked"] = true
		if args.EventsEtcd != nil {
			r.Fail("eventsEtcd", nil, "needs the rest of the data on a tier too; take it out, or link a tier with etcd")
		}
		return
	}
	hosts := inputs.Each(r.Strings("etcd.hosts", args.Etcd.Hosts), names.Domain)
	var events inputs.Value[[]string]
	if args.EventsEtcd != nil {
		events = readEventsTier(r, args.EventsEtcd, args.Etcd, hosts)
	}
	s.config.Link = &talosconfig.Link{Patch: link.Patch(link.Tiers{Main: hosts.V, Events: events.V}, image.V)}
	s.configure(hosts, events, image)
}

func (s *controlPlaneSettings) readMove(r *inputs.Reader, tier *EtcdRef) {
	move := r.String("etcd.move", tier.Move)
	if s.move = move.V; s.move != "" && (s.move != etcdtier.In && s.move != etcdtier.Out || tier.Handover == nil) {
		move.Fail("does not come from an EtcdTier; set move on the tier, and pass its ref whole")
	}
}

func readEventsTier(r *inputs.Reader, events, main *EtcdRef, mainHosts inputs.Value[[]string]) inputs.Value[[]string] {
	hosts := inputs.Each(r.Strings("eventsEtcd.hosts", events.Hosts), names.Domain)
	if slices.ContainsFunc(hosts.V, func(host string) bool { return slices.Contains(mainHosts.V, host) }) {
		hosts.Fail("are the main tier's too; make a second EtcdTier, with a name of its own")
	}
	if move := r.String("eventsEtcd.move", events.Move); move.V != "" {
		move.Fail("is for the main tier only; take it out")
	}
	// The API server has one client certificate for all of etcd.
	ours, theirs := r.Text("etcd.clientCaCert", main.ClientCaCert), r.Text("eventsEtcd.clientCaCert", events.ClientCaCert)
	if ours.Known() && theirs.Known() && strings.TrimSpace(ours.V) != strings.TrimSpace(theirs.V) {
		r.Fail(theirs.Path, nil, "is not the main tier's CA; make the tier for Events with clientCa set to the main tier's ref.clientCaCert and ref.clientCaKey")
	}
	return hosts
}
