package agents

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func expectError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got the error %v, want %q in it", err, text)
		}
	}
}

// The test's own executable stands for the plugin.
func TestBuildsComeFromBesideThePlugin(t *testing.T) {
	expectError(t, Check(), "holds neither kubetier-agent-linux-amd64", "make install-plugin")

	folder, _ := pluginFolder()
	path := filepath.Join(folder, "kubetier-agent-linux-arm64")
	if err := os.WriteFile(path, []byte("abc"), 0o644); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.Remove(path) })
	if err := Check(); err != nil {
		t.Error(err)
	}
	const sum = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	if program, err := Bundled("arm64"); err != nil || string(program.Data) != "abc" || program.Build != sum {
		t.Errorf("got %v, %v", program, err)
	}
	_, err := Bundled("amd64")
	expectError(t, err, "kubetier-agent-linux-amd64", "make install-plugin")
	_, err = Bundled("riscv64")
	expectError(t, err, `no agent for the architecture "riscv64"`)
}

func TestABuildFromSourceIsStaticAndReproducible(t *testing.T) {
	source := fstest.MapFS{
		"go.mod":                     {Data: []byte("module example.test/m\n")},
		"cmd/kubetier-agent/main.go": {Data: []byte("package main\nimport _ \"net\"\nfunc main() {}\n")},
	}
	first, err := compile(source, runtime.GOARCH)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOAMD64", "v3")
	if second, err := compile(source, runtime.GOARCH); err != nil || !bytes.Equal(first, second) {
		t.Errorf("a second build differs, or failed: %v", err)
	}
	program, err := elf.NewFile(bytes.NewReader(first))
	if err != nil || slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Errorf("it is not a static program for Linux: %v", err)
	}

	source["cmd/kubetier-agent/main.go"].Data = []byte("package main\nfunc main() { mistake() }\n")
	_, err = compile(source, runtime.GOARCH)
	expectError(t, err, "undefined: mistake")
}
