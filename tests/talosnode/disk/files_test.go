package disk_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/disk"
)

func TestWriteUserFiles(t *testing.T) {
	d, err := disk.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ op, path, want string }{
		{"append", "/var/a/b", "must exist"},
		{"create", "/var/a/b", "<nil>"},
		{"append", "/var/a/b", "<nil>"},
		{"create", "/etc/b", "not allowed outside of /var"},
		{"create", "/var/../b", "not allowed outside of /var"},
		{"", "/var/b", "unknown operation"},
	} {
		file := &v1alpha1.MachineFile{FileOp: c.op, FilePath: c.path, FileContent: c.op, FilePermissions: 0o644}
		if err := d.WriteUserFiles([]config.File{file}); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s %s: got %v, want %s", c.op, c.path, err, c.want)
		}
	}
	if content, err := d.Read("/var/a/b"); string(content) != "create\nappend" {
		t.Errorf("got %q, %v", content, err)
	}
}
