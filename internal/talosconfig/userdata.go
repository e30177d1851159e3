package talosconfig

import (
	"bytes"
	"maps"
	"strings"

	"github.com/klauspost/compress/gzip"
	"go.yaml.in/yaml/v4"
)

// MaxUserData is EC2's limit, in bytes before base64.
const MaxUserData = 16384

// SecretsSize is a little less than what real secrets add to the compressed config of a PlaceholderCluster's worker.
const SecretsSize = 900

// Packer turns configs into user data. The zero value is ready to use.
type Packer struct{ writer *gzip.Writer }

// Pack returns a config as it is if that fits, and otherwise in gzip, which Talos unpacks. The result may still be too large.
// Other bytes replace workers, so the compressor is one that go.mod pins, and not the Go toolchain's.
func (p *Packer) Pack(config string) []byte {
	if len(config) <= MaxUserData {
		return []byte(config)
	}
	if p.writer == nil {
		p.writer, _ = gzip.NewWriterLevel(nil, gzip.BestCompression) // The level is valid.
	}
	var packed bytes.Buffer
	p.writer.Reset(&packed)
	// Writing to memory cannot fail.
	_, _ = p.writer.Write([]byte(config))
	_ = p.writer.Close()
	return packed.Bytes()
}

// keyMarker is longer than any node's key.
const keyMarker = "the-key-of-the-node-goes-here-3f9c1a7e"

// ForKeys returns Render for workers that differ only in the label NodeLabel. It makes and checks the config once.
func (w Worker) ForKeys() func(key string) (string, error) {
	render := func(key string) (string, error) {
		one := w
		one.Labels = map[string]string{}
		maps.Copy(one.Labels, w.Labels)
		one.Labels[NodeLabel] = key
		return one.Render()
	}
	const label = " " + NodeLabel + ": "
	text, err := render(keyMarker)
	head, tail, found := strings.Cut(text, label+keyMarker+"\n")
	if err == nil && found && strings.Count(text, keyMarker) == 1 {
		return func(key string) (string, error) {
			// A key such as 1 or true needs quotes.
			scalar, err := yaml.Marshal(key)
			return head + label + string(scalar) + tail, err
		}
	}
	// The patches read the label, or they are wrong. One worker is enough to show the second.
	var failure error
	return func(key string) (text string, _ error) {
		if failure == nil {
			text, failure = render(key)
		}
		return text, failure
	}
}
