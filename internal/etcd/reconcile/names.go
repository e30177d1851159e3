package reconcile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/aws/firewall"
)

// machineName matches what boot.MachineName returns: a key and an instance ID.
var machineName = regexp.MustCompile(`^(.+)-i-[0-9a-f]{8,}$`)

// IsMember reports whether a member's name is one that a tier gives.
func IsMember(name string) bool { return machineName.MatchString(name) }

// keyOf returns the key in a machine's name, or "" for a member that the tier did not make.
func keyOf(name string) string {
	if parts := machineName.FindStringSubmatch(name); parts != nil {
		return parts[1]
	}
	return ""
}

func instanceIDOf(name string) string { return strings.TrimPrefix(name, keyOf(name)+"-") }

func peerURL(privateIP string) string {
	return fmt.Sprintf("https://%s:%d", privateIP, firewall.EtcdPeerPort)
}

// formatID writes a cluster's or a member's ID as etcd does. 0 stands for none, and is written as "".
func formatID(id uint64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatUint(id, 16)
}

func parseID(text string) uint64 {
	id, _ := strconv.ParseUint(text, 16, 64) // "" gives 0.
	return id
}
