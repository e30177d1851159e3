package config

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch"
	"go.yaml.in/yaml/v4"
)

const (
	// MaxPatches is the most patches that one list may hold.
	MaxPatches = 100
	// maxConfig is gRPC's default limit on the size of a message. A config is sent to a machine in one message.
	maxConfig = 4 << 20
	// maxText limits the size of a patch or a manifest, both as it is written and with its aliases expanded.
	maxText  = 3 << 20
	maxDepth = 100
)

// An RFC 6902 operation that copies a section into itself doubles its size, so without a limit a few dozen of them
// would use up all memory.
func init() { jsonpatch.AccumulatedCopySizeLimit = maxText }

var errTooLarge = errors.New("is too large")

// parseBounded returns the YAML documents that are not empty. It measures aliases without expanding them, so no text
// can make it run out of memory. Text that it accepts is small enough for parsers that do expand them.
func parseBounded(text string) ([]*yaml.Node, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("%w, at %d bytes; keep it to %d", errTooLarge, len(text), maxText)
	}
	var documents []*yaml.Node
	decoder, budget := yaml.NewDecoder(strings.NewReader(text)), maxText
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		for _, root := range document.Content {
			if err := chargeSize(root, 0, &budget); err != nil {
				return nil, err
			}
			if root.ShortTag() != "!!null" && (root.Kind == yaml.ScalarNode || len(root.Content) > 0) {
				documents = append(documents, root)
			}
		}
	}
}

// chargeSize subtracts from the budget the size that a YAML node would have with its aliases expanded. It fails when
// the budget runs out or the node is nested too deeply.
func chargeSize(node *yaml.Node, depth int, budget *int) error {
	if node.Alias != nil {
		node = node.Alias
	}
	if depth > maxDepth {
		return fmt.Errorf("%w: it nests more than %d levels deep, at line %d; flatten it", errTooLarge, maxDepth, node.Line)
	}
	if *budget -= len(node.Value) + 1; *budget < 0 {
		return fmt.Errorf("%w: its aliases expand to more than %d bytes; use fewer", errTooLarge, maxText)
	}
	for _, child := range node.Content {
		if err := chargeSize(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

// expand returns a copy of one of parseBounded's documents without aliases and merge keys.
func expand(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		node = node.Alias
	}
	plain := &yaml.Node{Kind: node.Kind, Style: node.Style &^ yaml.FlowStyle, Tag: node.Tag, Value: node.Value}
	for _, child := range node.Content {
		plain.Content = append(plain.Content, expand(child))
	}
	if plain.Kind != yaml.MappingNode {
		return plain
	}
	var own, merged []*yaml.Node
	taken := map[string]bool{}
	for pair := range slices.Chunk(plain.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.MappingNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode && allMappings(value.Content):
			for _, mapping := range value.Content {
				merged = append(merged, mapping.Content...)
			}
		default:
			own, taken[key.Value] = append(own, pair...), true
		}
	}
	for pair := range slices.Chunk(merged, 2) {
		if !taken[pair[0].Value] {
			own, taken[pair[0].Value] = append(own, pair...), true
		}
	}
	plain.Content = own
	return plain
}

func allMappings(nodes []*yaml.Node) bool {
	return !slices.ContainsFunc(nodes, func(node *yaml.Node) bool { return node.Kind != yaml.MappingNode })
}

// CheckManifest says why Talos could not apply an inline manifest, if it could not. Its errors never quote the text.
func CheckManifest(text string) error {
	const fix = "give YAML documents that each have an apiVersion and a kind"
	documents, err := parseBounded(normalizeText(text))
	if errors.Is(err, errTooLarge) {
		return err
	}
	if len(documents) == 0 {
		return errors.New("is not a Kubernetes manifest; " + fix)
	}
	for _, document := range documents {
		var object tree
		if document.Decode(&object) != nil || object["apiVersion"] == nil || object["kind"] == nil {
			return fmt.Errorf("is not a Kubernetes manifest from line %d on; %s", document.Line, fix)
		}
	}
	return nil
}

// windowsLineEndings removes the carriage returns and byte-order marks that Windows editors add. Text that was joined
// from several files can have a byte-order mark at the start of any line.
var windowsLineEndings = strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n")

func normalizeText(text string) string {
	return windowsLineEndings.Replace(strings.TrimPrefix(text, "\ufeff"))
}
