package talosconfig

import (
	"errors"
	"fmt"
	"io"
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

// applyUserPatches judges only the final config, since one patch may complete another. It blames the patch since which
// the config has been bad.
func applyUserPatches(base config.Provider, patches []Patch, rules []rule) (config.Provider, error) {
	// Taken now, because Talos's copy of a config shares the endpoint's URL with the original.
	before, err := inspect(base)
	if err != nil {
		return nil, err
	}
	cfg, culprit := base, ""
	problem := check(before, base, rules)
	for _, patch := range patches {
		if cfg, err = applyPatch(cfg, patch.Text); err != nil {
			return nil, &PatchError{patch.Path, oneLine(err), true}
		}
		if problem == nil {
			culprit = patch.Path
		}
		problem = check(before, cfg, rules)
	}
	switch {
	case problem == nil:
		return cfg, nil
	case culprit == "":
		return nil, problem
	}
	return nil, &PatchError{culprit, problem.Error(), errors.Is(problem, errRefused)}
}

func applyPatch(cfg config.Provider, text string) (config.Provider, error) {
	text = clean(text)
	if strings.TrimSpace(text) == "" {
		return cfg, nil
	}
	if strings.HasPrefix(text, "@") {
		return nil, errors.New("names a file; give the patch's text instead")
	}
	patch, err := configpatcher.LoadPatch([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("is not a Talos config patch: %w", err)
	}
	if strategic, ok := patch.(configpatcher.StrategicMergePatch); ok {
		cfg, err = configpatcher.StrategicMerge(cfg, strategic)
	} else {
		cfg, err = applyOperations(cfg, patch)
	}
	if err != nil {
		return nil, fmt.Errorf("does not apply: %w", err)
	}
	if raw := cfg.RawV1Alpha1(); raw == nil || raw.MachineConfig == nil || raw.ClusterConfig == nil {
		return nil, errors.New("removes the whole machine or cluster section; remove single fields instead")
	}
	return cfg, nil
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

var errRefused = errors.New("gives a config that Talos refuses")

// check reads the config back as a node would, then applies `talosctl validate --mode cloud --strict` and the rules.
func check(before tree, cfg config.Provider, rules []rule) error {
	text, err := encode(cfg)
	if err != nil {
		return err
	}
	loaded, err := configloader.NewFromBytes([]byte(text))
	if err != nil {
		return fmt.Errorf("%w: %s", errRefused, oneLine(err))
	}
	after, err := inspect(loaded)
	if err != nil {
		return err
	}
	for _, rule := range append([]rule{runsOnNode}, rules...) {
		if err := rule(before, after); err != nil {
			return err
		}
	}
	if err := keepsCloudController(before, after, loaded); err != nil {
		return err
	}
	if _, err := loaded.Validate(cloudMode{}, validation.WithLocal(), validation.WithStrict()); err != nil {
		return fmt.Errorf("%w: %s", errRefused, oneLine(err))
	}
	return nil
}

type cloudMode struct{}

func (cloudMode) String() string        { return "cloud" }
func (cloudMode) RequiresInstall() bool { return false }
func (cloudMode) InContainer() bool     { return false }

// CheckManifest says why Talos could not apply an inline manifest, if it could not.
func CheckManifest(text string) error {
	decoder := yaml.NewDecoder(strings.NewReader(clean(text)))
	for objects := 0; ; {
		var object tree
		switch err := decoder.Decode(&object); {
		case errors.Is(err, io.EOF) && objects > 0:
			return nil
		case err == nil && object == nil:
		case err != nil || object["apiVersion"] == nil || object["kind"] == nil:
			return errors.New("is not a Kubernetes manifest; give YAML documents that each have an apiVersion and a kind")
		default:
			objects++
		}
	}
}

// clean removes what Windows editors add.
func clean(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
