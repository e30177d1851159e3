package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/internal/names"
)

func patched(texts ...string) (string, error) {
	w := worker()
	w.Patches = patches(texts...)
	return w.Render()
}

func TestPatchSpellingsGiveTheSameConfig(t *testing.T) {
	const a, b = "machine:\n  sysctls:\n    a: x\n", "machine:\n  sysctls:\n    b: z\n"
	const addA, addB = "- {op: add, path: /machine/sysctls, value: {a: x}}\n", "- {op: add, path: /machine/sysctls/b, value: z}\n"
	want := must(patched(a, b))
	for _, texts := range [][]string{
		{"---\n" + a + "---\n", "---\n# nothing\n---\n" + b + "...\n"},
		{"# nothing yet\n", "---\n", "{}", "[]", a, b},
		{"  machine:\n    sysctls:\n      a: x\n", "{\n\t\"machine\": {\"sysctls\": {\"b\": \"z\"}}\n}"},
		{"machine: {sysctls: {<<: &more {a: x}, b: z}}"},
		{a + "---\n" + b},
		{"\ufeff" + a + "\ufeff---\n" + b},
		{addA + "---\n" + addB},
		{a + "---\n" + addB},
		{"machine: {sysctls: &a {a: x}}\n---\nmachine: {sysctls: {<<: [*a, {a: lost, b: lost}], b: z}}"},
		{"---\n---\n" + addA + addB + "---\n"},
	} {
		if got, err := patched(texts...); got != want {
			t.Errorf("%q gives %v\n%s", texts, err, got)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return text
}

func TestLimits(t *testing.T) {
	for want, text := range map[string]string{
		"keep it to 3145728":    "# " + strings.Repeat("x", maxText),
		"more than 100 levels":  strings.Repeat("[", 200) + strings.Repeat("]", 200),
		"levels deep":           "a: &a [*a]",
		"its aliases expand to": aliasBomb(),
	} {
		_, err := patched(text)
		for _, err := range []error{err, CheckManifest(text)} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	var doubling string
	for i := range 60 {
		doubling += fmt.Sprintf("- {op: copy, from: /machine, path: /machine/copy%d}\n", i)
	}
	if _, err := patched(doubling); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("copies that double the config give %v", err)
	}
}

func TestEveryBadPatchIsBlamed(t *testing.T) {
	_, err := patched(
		"machine: {sysctls: {a: b}, token: x, kubelet: {extraArgs: {config: x}}}",
		"[{op: add, path: /machine/sysctls/c, value: d}]",
		"patch.yaml",
		"cluster: {controlPlane: {endpoint: 'https://other:6443'}}",
		"machine: {sysctls: [}",
		"machine: {nodeLabels: {'not a key': x}}",
	)
	blamed, _ := errors.AsType[PatchErrors](err)
	got := map[string]string{}
	for _, patch := range blamed {
		got[patch.Path] = patch.Reason
	}
	for _, want := range [][2]string{
		{"a", "machine.token"}, {"a", "extraArgs.config"}, {"c", "the name of its file"}, {"d", "cluster.controlPlane"}, {"e", "is not a Talos config patch"}, {"f", "Talos refuses"},
	} {
		if !strings.Contains(got[want[0]], want[1]) || len(got) != 5 {
			t.Fatalf("want 5 patches blamed, and %s with %q; got\n%v", want[0], want[1], err)
		}
	}
}

// A change to these bytes replaces every worker whose config is compressed.
func TestPackedBytesStayTheSame(t *testing.T) {
	var text string
	for i := range 2000 {
		text += fmt.Sprintf("key%d: %d\n", i%37, i*i)
	}
	var packer Packer
	for range 2 {
		if got := fmt.Sprintf("%.8x", sha256.Sum256(packer.Pack(text))); got != "0f6426b0fa932b9e" {
			t.Errorf("the compressor's output has changed, to %s", got)
		}
	}
	if small := text[:MaxUserData]; string(packer.Pack(small)) != small {
		t.Error("a config that fits must stay as it is")
	}
}

func FuzzForKeys(f *testing.F) {
	for key := range strings.FieldsSeq("a 0 010 08 1e3 0x1f 0b1 0o7 true y no off null 2026-01-01 1-2 nan " + strings.Repeat("9", 32)) {
		f.Add(key, "")
		f.Add(key, "[{op: add, path: /machine/sysctls, value: {a: b}}]")
	}
	f.Add("a", "[{op: copy, from: /machine/nodeLabels/kubetier~1node, path: /machine/nodeLabels/again}]")
	f.Add("a", "[{op: test, path: /machine/nodeLabels/kubetier~1node, value: a}]")
	f.Add("b", "machine: {nodeLabels: {kubetier/node: a}}")
	base := worker()
	f.Fuzz(func(t *testing.T, key, patch string) {
		if _, err := names.Label(key); err != nil {
			return
		}
		w := base
		w.Labels, w.Patches = maps.Clone(w.Labels), patches(patch)
		got, gotErr := w.ForKeys()(key)
		w.Labels[NodeLabel] = key
		if want, err := w.Render(); got != want || (err == nil) != (gotErr == nil) {
			t.Errorf("got %v\n%s\nwant %v\n%s", gotErr, got, err, want)
		}
	})
}

func FuzzPatch(f *testing.F) {
	for _, seed := range []string{
		"machine: {sysctls: {a: b}}\n---\napiVersion: v1alpha1\nkind: HostnameConfig\nhostname: x\n",
		"- {op: remove, path: /machine/features}\n---\n- {op: move, from: /cluster/proxy, path: /cluster/coreDNS}",
		"machine: {files: [null], network: {interfaces: [null]}, pods: [{$patch: delete}]}",
		"cluster: {apiServer: {admissionControl: [null]}, etcd: {$patch: delete}}",
		"[{op: replace, path: /cluster/etcd, value: null}]", "a: &a [*a]", "apiVersion: v1\nkind: Namespace",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = CheckManifest(text)
		c := linked()
		c.Patches = patches(text)
		config, err := c.Render()
		if _, blamed := errors.AsType[*PatchError](err); err != nil && !blamed {
			t.Fatalf("no patch is blamed for %v", err)
		} else if err == nil {
			if _, err := configloader.NewFromBytes([]byte(config)); err != nil {
				t.Errorf("a node could not read the config: %v", err)
			}
		}
	})
}

// textKeys leaves out the mappings whose keys the decoder converts, which it does differently in a merge.
func textKeys(node *yaml.Node) bool {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.ShortTag() != "!!str" || !textKeys(child) {
			return false
		}
	}
	return true
}

// Expanding a document keeps its meaning.
func FuzzExpand(f *testing.F) {
	f.Add("a: &a {x: 1, y: '2'}\nb: {<<: *a, y: [*a, 0o644, null]}\n---\nc: {<<: [{k: text}, {k: 2}]}")
	f.Add("a: &a {x: 1}\nb: {<<: [*a, {x: 2, z: 3}]}\n")
	f.Add("a: {<<: [[x]]}\nb: |\n  two\n  lines\n")
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := parseBounded(text)
		for _, document := range documents {
			var want, got any
			plain := expand(document)
			if !textKeys(plain) || document.Decode(&want) != nil {
				continue
			}
			if plain.Decode(&got) != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

func FuzzTaint(f *testing.F) {
	for _, seed := range []string{"a=b:NoSchedule", " example.com/a:NoExecute ", "a=b=c:NoSchedule", ":"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if once, err := CleanTaint(text); err == nil {
			if twice, err := CleanTaint(once); err != nil || twice != once {
				t.Errorf("%q gives %q, and then %q, %v", text, once, twice, err)
			}
		}
	})
}
