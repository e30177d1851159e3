package talosconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/validation"
	"go.yaml.in/yaml/v4"
)

// Patch is a user's Talos config patch: a strategic merge of one or more documents, or RFC 6902 operations.
type Patch struct {
	// Path names the input that the patch came from, for errors.
	Path string
	Text string
}

// PatchError blames one patch.
type PatchError struct {
	Path   string
	Reason string
	// MayQuote means that the reason is in Talos's words, which can hold a part of the patch.
	MayQuote bool
}

func (e *PatchError) Error() string { return e.Path + ": " + e.Reason }

// PatchErrors blames several patches.
type PatchErrors []*PatchError

func (e PatchErrors) Error() string { return errors.Join(e.Unwrap()...).Error() }

// Unwrap returns the error of each patch.
func (e PatchErrors) Unwrap() []error {
	all := make([]error, len(e))
	for i, err := range e {
		all[i] = err
	}
	return all
}

// applyUserPatches judges only the final config, since one patch may complete another.
func applyUserPatches(base config.Provider, patches []Patch, rules []rule) (config.Provider, error) {
	// Both are taken now, because Talos's copy of a config shares the endpoint's URL with the original.
	before, err := inspect(base)
	if err != nil {
		return nil, err
	}
	original, err := encode(base)
	if err != nil {
		return nil, err
	}
	cfg := base
	for i := 0; i < len(patches) && err == nil; i++ {
		cfg, err = applyPatch(cfg, patches[i].Text)
	}
	if err == nil {
		err = check(before, cfg, rules)
	}
	if err == nil {
		return cfg, nil
	}
	if blamed := blame(original, before, patches, rules); len(blamed) > 0 {
		return nil, blamed
	}
	return nil, err
}

// maxBlamed bounds the passes that blame makes over the patches.
const maxBlamed = 10

// blame finds the bad patches, by leaving out one culprit after the other.
func blame(original string, before tree, patches []Patch, rules []rule) (blamed PatchErrors) {
	patches = slices.Clone(patches)
	for range maxBlamed {
		cfg, err := configloader.NewFromBytes([]byte(original))
		if err != nil || check(before, cfg, rules) != nil {
			break
		}
		i, problem := culprit(cfg, before, patches, rules)
		if problem == nil {
			break
		}
		// An operation may be fine, and only miss what a patch that was left out would have set.
		if noFit := errors.Is(problem, errNoFit); len(blamed) == 0 || !noFit {
			mayQuote := noFit || errors.Is(problem, errNoPatch) || errors.Is(problem, errRefused)
			blamed = append(blamed, &PatchError{patches[i].Path, oneLine(problem), mayQuote})
		}
		patches = slices.Delete(patches, i, i+1)
	}
	return blamed
}

// culprit returns the first patch that cannot be applied, or else the one since which the config has been bad.
func culprit(cfg config.Provider, before tree, patches []Patch, rules []rule) (index int, problem error) {
	var first error
	for i, patch := range patches {
		var err error
		if cfg, err = applyPatch(cfg, patch.Text); err != nil {
			return i, err
		}
		if problem = check(before, cfg, rules); problem == nil || first == nil {
			index, first = i, problem
		}
	}
	return index, first
}

// These errors go on in the words of Talos or of a parser.
var (
	errNoPatch = errors.New("is not a Talos config patch")
	errNoFit   = errors.New("does not apply")
	errRefused = errors.New("gives a config that Talos refuses")
)

// contain turns a panic into an error. Talos's code expects the sections that a patch can take away or leave empty.
func contain(kind error, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v; look for a section that is empty or removed", kind, cause)
	}
}

func applyPatch(cfg config.Provider, text string) (_ config.Provider, err error) {
	defer contain(errNoFit, &err)
	text = clean(text)
	if strings.HasPrefix(strings.TrimSpace(text), "@") {
		return nil, errors.New("names a file; give the patch's text instead")
	}
	documents, err := parseBounded(text)
	switch {
	case errors.Is(err, errTooLarge):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errNoPatch, err)
	case len(documents) == 0:
		return cfg, nil
	}
	patches, err := loadPatches(text, documents)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoPatch, err)
	}
	for _, patch := range patches {
		if strategic, ok := patch.(configpatcher.StrategicMergePatch); ok {
			cfg, err = configpatcher.StrategicMerge(cfg, strategic)
		} else {
			cfg, err = applyOperations(cfg, patch)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNoFit, err)
		}
		if raw := cfg.RawV1Alpha1(); raw == nil || raw.MachineConfig == nil || raw.ClusterConfig == nil {
			return nil, errors.New("removes the whole machine or cluster section; remove single fields instead")
		}
	}
	return cfg, nil
}

// loadPatches gives Talos the text as it is, or failing that, one document at a time. Talos refuses aliases and a second
// document of one kind, and of a list of operations it reads only the first document, even an empty one.
func loadPatches(text string, documents []*yaml.Node) ([]configpatcher.Patch, error) {
	if allMappings(documents) {
		whole, err := configpatcher.LoadPatch([]byte(text))
		if _, strategic := whole.(configpatcher.StrategicMergePatch); err == nil && strategic {
			return []configpatcher.Patch{whole}, nil
		}
	}
	if len(documents) > MaxPatches {
		return nil, fmt.Errorf("it has %d documents; give at most %d", len(documents), MaxPatches)
	}
	patches := make([]configpatcher.Patch, len(documents))
	for i, document := range documents {
		if document.Kind == yaml.ScalarNode {
			return nil, errors.New("it is a single value; give the patch's text, and not the name of its file")
		}
		part, err := yaml.Marshal(expand(document))
		if err == nil {
			// The empty lines make Talos's errors point to the right document.
			patches[i], err = configpatcher.LoadPatch(append([]byte(strings.Repeat("\n", max(0, document.Line-1))), part...))
		}
		if err != nil {
			return nil, err
		}
	}
	return patches, nil
}

// applyOperations applies RFC 6902 operations to the main document. Talos refuses them once there are other documents.
func applyOperations(cfg config.Provider, patch configpatcher.Patch) (config.Provider, error) {
	main := cfg.RawV1Alpha1()
	out, err := configpatcher.Apply(configpatcher.WithConfig(container.NewV1Alpha1(main)), []configpatcher.Patch{patch})
	if err != nil {
		return nil, err
	}
	patched, err := out.Config()
	if err != nil {
		return nil, err
	}
	documents := patched.Documents()
	for _, document := range cfg.Documents() {
		if document.Kind() != main.Kind() {
			documents = append(documents, document)
		}
	}
	return container.New(documents...)
}

// check reads the config back as a node would, then applies `talosctl validate --mode cloud --strict` and the rules.
func check(before tree, cfg config.Provider, rules []rule) (err error) {
	defer contain(errRefused, &err)
	text, err := encode(cfg)
	if err != nil {
		return err
	}
	if len(text) > maxConfig {
		return fmt.Errorf("makes a machine config of %d bytes, and the Talos API takes %d; fetch large manifests with extraManifests", len(text), maxConfig)
	}
	loaded, err := configloader.NewFromBytes([]byte(text))
	if err != nil {
		return fmt.Errorf("%w: %s", errRefused, oneLine(err))
	}
	after, err := inspect(loaded)
	if err != nil {
		return err
	}
	var broken []error
	for _, rule := range append([]rule{runsOnNode}, rules...) {
		broken = append(broken, rule(before, after))
	}
	if err := together(append(broken, keepsCloudController(before, after, loaded))); err != nil {
		return err
	}
	if _, err := loaded.Validate(cloudMode{}, validation.WithLocal(), validation.WithStrict()); err != nil {
		return fmt.Errorf("%w: %s", errRefused, oneLine(err))
	}
	return nil
}

// together joins what is wrong with one patch into one reason, or returns nil.
func together(problems []error) error {
	var reasons []string
	for _, problem := range problems {
		if problem != nil {
			reasons = append(reasons, problem.Error())
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return errors.New(strings.Join(reasons, ". It also "))
}

type cloudMode struct{}

func (cloudMode) String() string        { return "cloud" }
func (cloudMode) RequiresInstall() bool { return false }
func (cloudMode) InContainer() bool     { return false }

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
