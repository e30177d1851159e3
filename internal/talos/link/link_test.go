package link

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	mainOnly   = Tiers{Main: []string{"etcd.demo.test", "etcd-next.demo.test"}}
	withEvents = Tiers{Main: mainOnly.Main, Events: []string{"etcd.events.test"}}
)

// backends returns the addresses in each of a configuration's backends.
func backends(config string) map[string][]string {
	found := map[string][]string{}
	for _, section := range strings.Split(config, "\nbackend ")[1:] {
		name, _, _ := strings.Cut(section, "\n")
		found[name] = nil
		for _, server := range regexp.MustCompile(`server-template \S+ \d+ (\S+)`).FindAllStringSubmatch(section, -1) {
			found[name] = append(found[name], server[1])
		}
	}
	return found
}

func TestEachTierHasItsOwnBackend(t *testing.T) {
	members := []string{"etcd.demo.test.:2379", "etcd-next.demo.test.:2379"}
	for _, test := range []struct {
		tiers Tiers
		want  map[string][]string
	}{
		// The frontend and the script name both backends, so an empty one must be there too.
		{mainOnly, map[string][]string{"members": members, "events": nil}},
		{withEvents, map[string][]string{"members": members, "events": {"etcd.events.test.:2379"}}},
	} {
		config := Config(test.tiers)
		if got := backends(config); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%+v gives the backends %q, want %q", test.tiers, got, test.want)
		}
		if left := regexp.MustCompile(`@\w+@`).FindString(config); left != "" {
			t.Errorf("%s is not filled in", left)
		}
	}
}

type variable struct{ Name, Value string }

// patch is what the tests read of a Patch.
type patch struct {
	Machine struct {
		Files []struct{ Path, Content string }
		Pods  []struct {
			Spec struct{ Containers []struct{ Env []variable } }
		}
	}
	Cluster struct {
		APIServer, Etcd struct{ ExtraArgs map[string]string }
	}
}

func readPatch(t *testing.T, tiers Tiers) (p patch) {
	t.Helper()
	if err := json.Unmarshal([]byte(Patch(tiers, DefaultImage)), &p); err != nil {
		t.Fatal(err)
	}
	if env := p.Machine.Pods[0].Spec.Containers[0].Env; !slices.Contains(env, variable{"LINK_CONFIG", Config(tiers)}) {
		t.Errorf("the pod does not run the configuration for %+v: %q", tiers, env)
	}
	return p
}

func TestOnlyEventsGoToTheirTier(t *testing.T) {
	const flag = "etcd-servers-overrides"
	if override, set := readPatch(t, mainOnly).Cluster.APIServer.ExtraArgs[flag]; set {
		t.Errorf("without a tier for Events, %s is %q", flag, override)
	}
	resource, address, _ := strings.Cut(readPatch(t, withEvents).Cluster.APIServer.ExtraArgs[flag], "#https://")
	host, port, _ := strings.Cut(address, ":")
	// The host must be one in the members' certificates. The port must not be 2379, or all data would go to the tier for Events.
	if resource != "/events" || host != "127.0.0.1" || port == "2379" {
		t.Errorf("%s sends %q to %q", flag, resource, address)
	}
	if !strings.Contains(Script(), `"`+address+`"`) {
		t.Errorf("HAProxy does not tell %s apart", address)
	}
}

func TestAddingEventsNeedsNoReboot(t *testing.T) {
	before, after := readPatch(t, mainOnly), readPatch(t, withEvents)
	if !slices.Equal(before.Machine.Files, after.Machine.Files) || !reflect.DeepEqual(before.Cluster.Etcd, after.Cluster.Etcd) {
		t.Errorf("a file or the placeholder etcd differs:\n%+v\n%+v", before, after)
	}
	if file := after.Cluster.APIServer.ExtraArgs["egress-selector-config-file"]; file != after.Machine.Files[0].Path {
		t.Errorf("the API server reads %q, which the patch does not write", file)
	}
}

func TestTheImageIsHAProxy32FromAnywhere(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("0", 64)
	for image, accepted := range map[string]bool{
		DefaultImage: true, " haproxy:3.2\n": true, "mirror.test:5000/hub/library/haproxy:3.2.30-alpine3.23" + digest: true,
		"haproxy": false, "haproxy:latest": false, "haproxy:3.20": false, "haproxy:3.3.1": false, "haproxy" + digest: false, "https://mirror.test/haproxy:3.2": false,
	} {
		if clean, err := CheckImage(image); (err == nil) != accepted || accepted && clean != strings.TrimSpace(image) {
			t.Errorf("%q gives %q, %v", image, clean, err)
		}
	}
}
