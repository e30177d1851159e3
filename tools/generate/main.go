// Command generate writes the schema, the SDKs and the reference from the Go types in components/
// and the programs in examples/components/. It parses the source without compiling it, so it runs in a second.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
)

func main() {
	checkout := flag.String("checkout", ".", "the source tree to read")
	out := flag.String("out", "", "where to write (default: the source tree)")
	downloadURL := flag.String("download-url", "", "where the SDKs tell Pulumi to fetch the plugin from")
	flag.Parse()
	if *out == "" {
		out = checkout
	}
	generated, err := generate(*checkout, *downloadURL)
	if err == nil {
		err = generated.write(*out)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// generate returns every generated file, and writes none.
func generate(checkout, downloadURL string) (files, error) {
	api, err := readAPI(checkout)
	if err != nil {
		return nil, err
	}
	spec, err := buildSchema(api)
	if err != nil {
		return nil, err
	}
	spec.PluginDownloadURL = downloadURL
	asJSON, err := json.MarshalIndent(spec, "", "  ")
	if err != nil {
		return nil, err
	}
	asYAML, err := jsonToYAML(asJSON)
	if err != nil {
		return nil, err
	}
	all, err := generateSDKs(asJSON, api)
	if err != nil {
		return nil, err
	}
	acceptRefsInPython(all, api)
	// With a download URL, Pulumi installs a missing plugin by itself.
	if downloadURL == "" {
		addMissingPluginWarning(all, api)
	}
	maps.Copy(all, files{
		"schema.yaml":                        asYAML,
		"internal/plugin/schema/schema.json": append(asJSON, '\n'),
		"docs/reference.md":                  reference(api, spec),
	})
	return all, nil
}
