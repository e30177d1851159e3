// Package etcdtier holds the custom resources of an EtcdTier.
//
// Plan comes first, and refuses a change before any machine is made. Each machine has a Guard, which
// keeps it from being terminated while it votes. Membership brings etcd's members in line with the machines.
package etcdtier

import "github.com/kubetier/pulumi-kubetier/internal/provider"

// Resources lists them for the plugin.
func Resources() []provider.Handler { return []provider.Handler{Plan, Guard, Membership, Notice} }
