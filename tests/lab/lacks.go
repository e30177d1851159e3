package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/kubetier/pulumi-kubetier/tests/lab/archive"
	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/machine"
	"github.com/kubetier/pulumi-kubetier/tests/lab/registry"
)

// CheckVersions names each version in a stack file that the lab cannot run.
func (l *Lab) CheckVersions(stackFile []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(stackFile, &document); err != nil || len(document.Content) == 0 {
		return err
	}
	cluster := child(child(document.Content[0], "config"), Project+":cluster")
	sections := []*yaml.Node{cluster, child(cluster, "controlPlane")}
	if groups := child(cluster, "workerGroups"); groups != nil {
		sections = append(sections, groups.Content...)
	}
	var lacking []error
	for _, section := range sections {
		if version := child(section, "talosVersion"); version != nil {
			lacking = append(lacking, machine.CheckTalos("v"+archive.Bare(version.Value)))
		}
		if version := child(section, "kubernetesVersion"); version != nil {
			lacking = append(lacking, registry.CheckKubernetes(l.Tools(), archive.Bare(version.Value)))
		}
	}
	for _, tier := range []string{"etcd", "events"} {
		if version := child(child(cluster, tier), "version"); version != nil {
			lacking = append(lacking, archive.Check(l.Tools(), archive.Bare(version.Value)))
		}
	}
	return errors.Join(lacking...)
}

// ReportLacks writes a line when a machine first asks for a version or an image that the lab does not have,
// until stop is called. The machine itself would only try again, up to some deadline.
func (l *Lab) ReportLacks(w io.Writer) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for reported := 0; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			var lacks []string
			if l.Call("Lacks", control.None{}, &lacks) == nil {
				for ; reported < len(lacks); reported++ {
					_, _ = fmt.Fprintln(w, "lab:", lacks[reported])
				}
			}
		}
	}()
	return func() { cancel(); <-done }
}
