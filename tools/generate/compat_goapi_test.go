package main

import (
	"go/types"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// publicPackages lists the packages that users import, by the directory of their module.
var publicPackages = map[string][]string{
	".":            {"./components", "./sdk/go/kubetier"},
	"kubetiertest": {"."},
}

func TestGoAPIDoesNotBreakPrograms(t *testing.T) {
	current := publicAPI(t, checkout)
	forEachRelease(t, func(t *testing.T, source string) {
		if found := goBreaks(publicAPI(t, source), current); len(found) > 0 {
			t.Errorf("these changes stop users' Go programs from compiling:\n  %s", strings.Join(found, "\n  "))
		}
	})
}

func publicAPI(t *testing.T, source string) map[string]*types.Package {
	t.Helper()
	api := map[string]*types.Package{}
	for module, patterns := range publicPackages {
		maps.Copy(api, loadTypes(t, source+"/"+module, patterns...))
	}
	return api
}

// loadTypes returns packages by their import path. It reads the compiler's export data, so Go's build cache makes it quick.
func loadTypes(t *testing.T, dir string, patterns ...string) map[string]*types.Package {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, patterns...)
	check(t, err)
	byPath := map[string]*types.Package{}
	for _, p := range loaded {
		if len(p.Errors) > 0 || p.Types.Scope().Len() == 0 {
			t.Fatalf("%s in %s has no types: %v", p.ID, dir, p.Errors)
		}
		byPath[p.PkgPath] = p.Types
	}
	return byPath
}

func goBreaks(before, after map[string]*types.Package) (found []string) {
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if after[path] == nil {
			found = append(found, path+" is gone")
			continue
		}
		for _, change := range apidiff.Changes(before[path], after[path]).Changes {
			if !change.Compatible {
				found = append(found, before[path].Name()+"."+change.Message)
			}
		}
	}
	return found
}

func TestGoBreaksAreFound(t *testing.T) {
	const source = `package sample
type Args struct{ Size int }
func New(args *Args) error { return nil }`
	load := func(source string) map[string]*types.Package {
		dir := t.TempDir()
		check(t, files{"go.mod": []byte("module example.test/sample\n"), "sample.go": []byte(source)}.write(dir))
		return loadTypes(t, dir, ".")
	}
	before := load(source)
	for _, test := range []struct{ old, new, want string }{
		{"Size int", "SizeGb int", "sample.Args.Size: removed"},
		{"Size int", "Size string", "sample.Args.Size: changed from int to string"},
		{"func New", "func Make", "sample.New: removed"},
		{"Size int", "Size, Iops int", ""},
	} {
		if got := strings.Join(goBreaks(before, load(strings.Replace(source, test.old, test.new, 1))), "; "); got != test.want {
			t.Errorf("%s to %s: got %q, want %q", test.old, test.new, got, test.want)
		}
	}
}
