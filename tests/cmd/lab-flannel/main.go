// Command lab-flannel stands in for Flannel's CNI plugin. Like that, it only tells the bridge plugin which subnet
// flanneld has leased for this machine.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type object = map[string]any

func main() {
	var config struct {
		CNIVersion, Name string
		Delegate         object
	}
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		log.Fatal(err)
	}
	lease, err := readLease()
	if err != nil && os.Getenv("CNI_COMMAND") == "DEL" {
		// No pod has a network before the lease, and a reboot ends both.
		return
	} else if err != nil {
		log.Fatal(err)
	}
	subnet, err := netip.ParsePrefix(lease["FLANNEL_SUBNET"])
	if err != nil {
		log.Fatal(err)
	}
	bridge := object{
		"cniVersion": config.CNIVersion, "name": config.Name, "type": "bridge", "isGateway": true, "mtu": json.Number(lease["FLANNEL_MTU"]),
		"ipam": object{"type": "host-local", "subnet": subnet.Masked(), "routes": []object{{"dst": lease["FLANNEL_NETWORK"]}}},
	}
	maps.Copy(bridge, config.Delegate)
	text, err := json.Marshal(bridge)
	if err != nil {
		log.Fatal(err)
	}
	cmd := exec.Command(filepath.Join(filepath.Dir(os.Args[0]), "bridge"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(text), os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}

func readLease() (map[string]string, error) {
	text, err := os.ReadFile("/run/flannel/subnet.env")
	if err != nil {
		return nil, fmt.Errorf("flanneld has no lease yet: %w", err)
	}
	lease := map[string]string{}
	for line := range strings.FieldsSeq(string(text)) {
		name, value, _ := strings.Cut(line, "=")
		lease[name] = value
	}
	return lease, nil
}
