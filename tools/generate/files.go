package main

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"
)

// files maps paths, relative to the checkout, to their content.
type files map[string][]byte

// stale lists the files under root that differ from f, and the files in sdk/ that are not in f.
func (f files) stale(root string) ([]string, error) {
	var paths []string
	for path, want := range f {
		got, err := os.ReadFile(filepath.Join(root, path))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err != nil || !bytes.Equal(got, want) {
			paths = append(paths, path)
		}
	}
	err := fs.WalkDir(os.DirFS(root), "sdk", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name := entry.Name(); name == "node_modules" || name == "__pycache__" {
			return fs.SkipDir
		}
		if _, generated := f[path]; !generated && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return nil
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	slices.Sort(paths)
	return paths, nil
}

// write rewrites or deletes only the stale files, so that make rebuilds no more than it must.
func (f files) write(root string) error {
	stale, err := f.stale(root)
	if err != nil {
		return err
	}
	for _, path := range stale {
		target := filepath.Join(root, path)
		if content, generated := f[path]; generated {
			err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, 0o644))
		} else {
			err = os.Remove(target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// jsonToYAML converts a JSON document to block-style YAML, and keeps the order of its keys.
func jsonToYAML(data []byte) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return nil, err
	}
	useBlockStyle(&document)
	text := bytes.NewBufferString("# " + generatedNotice + "\n")
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&document), encoder.Close())
	return text.Bytes(), err
}

func useBlockStyle(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}

const generatedNotice = "Generated from components/ by `make generate`. Do not edit."
