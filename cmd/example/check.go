package main

import (
	"strings"

	"github.com/kubetier/pulumi-kubetier/components"
	"github.com/kubetier/pulumi-kubetier/internal/inputs"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func (c *config) outline() components.Outline {
	return components.Outline{
		Name: c.Name, Network: c.Network, ExistingNetwork: c.ExistingNetwork,
		Etcd: c.Etcd, Events: c.Events, ControlPlane: c.ControlPlane, WorkerGroups: c.WorkerGroups,
	}
}

// checkParts judges which sections there are.
func (c *config) checkParts(r *inputs.Reader) {
	if c.Name == "" {
		r.Fail("name", nil, "is required; set it")
		c.Name = "unnamed" // So that the parts do not say it again.
	}
	if c.ControlPlane == nil && (c.Etcd == nil || len(c.WorkerGroups) > 0) {
		r.Fail("controlPlane", nil, "is required, unless the stack is an etcd tier alone; set it")
	}
	if c.Events != nil && (c.Etcd == nil || c.ControlPlane == nil) {
		r.Fail("events", nil, "needs etcd and controlPlane; set both, or take it out")
	}
	wired := func(path string, given bool) {
		if given {
			r.Fail(path, nil, "comes from another section of this config; take it out")
		}
	}
	wired("etcd.network", c.Etcd != nil && c.Etcd.Network != nil)
	if e := c.Events; e != nil {
		wired("events.network", e.Network != nil)
		wired("events.clientCa", e.ClientCa != nil)
	}
	if p := c.ControlPlane; p != nil {
		wired("controlPlane.network", p.Network != nil)
		wired("controlPlane.etcd", p.Etcd != nil)
		wired("controlPlane.eventsEtcd", p.EventsEtcd != nil && c.Events != nil)
	}
	for _, name := range inputs.Keys(c.WorkerGroups) {
		if group := c.WorkerGroups[name]; group == nil {
			r.Fail("workerGroups."+name, nil, "is empty; give it nodes, or take it out")
			delete(c.WorkerGroups, name)
		} else {
			wired("workerGroups."+name+".cluster", group.Cluster != nil)
		}
	}
}

// paths returns a function that finds the place in the file of a component's argument, which is at the top for what
// share hands down. So call it before share.
func (c *config) paths(r *inputs.Reader) func(string) string {
	moved := map[string]string{"controlPlane.network.egressIps": "existingNetwork.egressIps"}
	inherit := func(section, key string, unset bool) {
		if unset {
			moved[section+"."+key] = key
		}
	}
	shared := r.StringMap("tags", c.Tags).V
	tags := func(section string, in pulumi.StringMapInput) {
		inherit(section, "tags", in == nil)
		own := r.StringMap("tags", in).V
		for key := range shared {
			_, overridden := own[key]
			inherit(section, "tags."+key, !overridden)
		}
	}
	if c.Network != nil {
		tags("network", c.Network.Tags)
	}
	for section, e := range map[string]*components.EtcdTierArgs{"etcd": c.Etcd, "events": c.Events} {
		if e != nil {
			inherit(section, "name", e.Name == nil)
			inherit(section, "access", e.Access == "")
			inherit(section, "adminCidrs", e.AdminCidrs == nil)
			tags(section, e.Tags)
		}
	}
	if p := c.ControlPlane; p != nil {
		inherit("controlPlane", "name", p.Name == nil)
		inherit("controlPlane", "access", p.Access == "")
		inherit("controlPlane", "adminCidrs", p.AdminCidrs == nil)
		inherit("controlPlane", "talosVersion", p.TalosVersion == nil)
		inherit("controlPlane", "kubernetesVersion", p.KubernetesVersion == nil)
		tags("controlPlane", p.Tags)
	}
	for name, group := range c.WorkerGroups {
		tags("workerGroups."+name, group.Tags)
	}
	return func(path string) string {
		list, _, _ := strings.Cut(path, "[")
		if place, ok := moved[list]; ok {
			return place + path[len(list):]
		}
		return path
	}
}
