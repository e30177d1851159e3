package config

import (
	"bytes"
	"maps"
	"strings"

	"github.com/klauspost/compress/gzip"
	"go.yaml.in/yaml/v4"
)

// MaxUserData is EC2's limit, in bytes before base64.
const MaxUserData = 16384

// SecretsSize is a slight underestimate of how many bytes real secrets add to a worker's compressed config, compared
// with those of a PlaceholderCluster. It lets the size be checked before the secrets exist.
const SecretsSize = 900

// Packer turns configs into user data. The zero value is ready to use.
type Packer struct{ writer *gzip.Writer }

// Pack returns the config unchanged if it fits in user data, and otherwise compressed with gzip, which Talos unpacks.
// The result may still be too large.
//
// Any change to these bytes replaces workers. The compressor is therefore a library that go.mod pins, and not the
// standard library's, whose output can change with the Go release.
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

// keyMarker takes the place of a node's key in a rendered config. It is longer than any real key, so it cannot be one.
const keyMarker = "the-key-of-the-node-goes-here-3f9c1a7e"

// ForKeys returns a function that renders the config of the worker with a given key, which goes into the label
// NodeLabel. Rendering is slow and a group can be large, so it renders and checks the config once, and then substitutes
// each key in the text.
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
	// Either the patches are invalid, or they move or copy the label, so each key needs a rendering of its own. The
	// first error is returned for all later keys, without rendering them.
	var failure error
	return func(key string) (text string, _ error) {
		if failure == nil {
			text, failure = render(key)
		}
		return text, failure
	}
}
