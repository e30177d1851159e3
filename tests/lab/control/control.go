// Package control is the protocol between a lab's daemon and the programs that drive it.
package control

import (
	"net/netip"
	"path/filepath"
)

// Address is where the daemon serves net/rpc, on the loopback of its own network namespace.
const Address = "127.0.0.1:7000"

// Machine is an EC2 instance and the processes that stand for it.
type Machine struct {
	ID, Region, Zone, Type string
	// State is what the AWS API says: running, stopped or terminated.
	State string
	// Power is what the processes do: on, off or frozen.
	Power string
	Tags  map[string]string
	// PublicIP is empty when there is none.
	PrivateIP, PublicIP string
	// Role is the name of the instance's IAM role, if any.
	Role    string
	ImageID string
	// TalosVersion is empty unless the image is Talos.
	TalosVersion string
	UserData     []byte
	// Resolver is the machine's DNS server.
	Resolver netip.Addr
}

// Action is something done to a machine behind the AWS API's back.
type Action string

// The actions.
const (
	PowerOff Action = "power-off"
	PowerOn  Action = "power-on"
	Reboot   Action = "reboot"
	Freeze   Action = "freeze"
	Thaw     Action = "thaw"
)

// Act asks for an action on the machine with this ID.
type Act struct {
	ID     string
	Action Action
}

// Partition drops all packets between the hosts in A and those in B. An empty B means everything outside A.
type Partition struct{ A, B []string }

// None is the argument or result of a call that has none.
type None struct{}

// NetPath is where the network namespace of a host is mounted, as seen from inside the lab in dir.
func NetPath(dir, host string) string { return filepath.Join(dir, "netns", host) }

// MachineDir holds a machine's disk and console log.
func MachineDir(dir, id string) string { return filepath.Join(dir, "machines", id) }

// ConsolePath is a machine's console log. It outlives the machine.
func ConsolePath(dir, id string) string { return filepath.Join(MachineDir(dir, id), "console.log") }
