package disk

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
)

// WriteUserFiles writes machine.files, as WriteUserFiles in runtime/v1alpha1/v1alpha1_sequencer_tasks.go does at boot.
// The tree has none of Talos's own files in /etc, so overwriting one fails here.
func (d *Disk) WriteUserFiles(files []config.File) error {
	var problems error
	for _, file := range files {
		problems = errors.Join(problems, d.writeUserFile(file))
	}
	return problems
}

func (d *Disk) writeUserFile(file config.File) error {
	name, content := file.Path(), file.Content()
	switch file.Op() {
	case "create":
	case "overwrite", "append":
		existing, err := d.Read(name)
		if err != nil {
			return fmt.Errorf("file must exist: %q", name)
		}
		if file.Op() == "append" {
			content = string(existing) + "\n" + content
		}
	default:
		return fmt.Errorf("unknown operation for file %q: %q", name, file.Op())
	}
	switch {
	case name == path.Join("/etc", constants.CRICustomizationConfigPart):
		return nil // It configures containerd, which the stand-in does not run.
	case path.Dir(name) == constants.ManifestsDirectory:
	case !strings.HasPrefix(path.Clean("/"+name), "/var/"):
		return fmt.Errorf("create operation not allowed outside of /var: %q", name)
	}
	return d.Write(name, []byte(content), file.Permissions(), 0)
}
