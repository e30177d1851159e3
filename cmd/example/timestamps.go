package main

import (
	"os"
	"path/filepath"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"go.yaml.in/yaml/v4"
)

// keepAmbiguousTimes puts a restoreFrom that is a time without an offset back as it was typed, so that the tier refuses it.
// Pulumi reads such a time as UTC unless it is quoted, and only the stack file still shows that no offset was given.
func keepAmbiguousTimes(ctx *pulumi.Context, raw any) {
	type tier struct {
		RestoreFrom yaml.Node `yaml:"restoreFrom"`
	}
	var file struct {
		Config struct {
			Cluster struct{ Etcd, Events tier } `yaml:"kubetier-example:cluster"`
		}
	}
	// The config may come from elsewhere, such as --config-file, and then there is nothing to compare it with.
	text, err := os.ReadFile(filepath.Join(ctx.RootDirectory(), "Pulumi."+ctx.Stack()+".yaml"))
	if err != nil || yaml.Unmarshal(text, &file) != nil {
		return
	}
	cluster, _ := raw.(map[string]any)
	for key, typed := range map[string]tier{"etcd": file.Config.Cluster.Etcd, "events": file.Config.Cluster.Events} {
		section, _ := cluster[key].(map[string]any)
		// These are the forms without an offset that YAML reads as a timestamp.
		for _, layout := range []string{"2006-1-2 15:4:5", "2006-1-2"} {
			if at, err := time.Parse(layout, typed.RestoreFrom.Value); err == nil && section["restoreFrom"] == at.String() {
				section["restoreFrom"] = typed.RestoreFrom.Value
			}
		}
	}
}
