package etcd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/reconcile"
)

// restoreMask hides a secret restoreFrom that is still to be carried out. It works on finished messages, because the
// agents and S3 repeat parts of the value in their errors.
func restoreMask(call *membershipCall) *strings.Replacer {
	if !restores(call) || !call.Secret(&call.In.RestoreFrom) {
		return strings.NewReplacer()
	}
	return sourceMask(call.In.RestoreFrom)
}

// sourceMask hides a restoreFrom, and the folder and the snapshot or point that it names.
func sourceMask(restoreFrom string) *strings.Replacer {
	// Words such as latest are hidden only as the whole value in quotes, since advice uses them too.
	parts := []string{strconv.Quote(restoreFrom)}
	source, _ := reconcile.ParseSource(restoreFrom) // The component has refused a value that cannot be parsed.
	parts = append(parts, source.Bucket+"/"+source.Prefix, source.Prefix, source.Bucket)
	if source.Point != (catalog.Point{}) {
		parts = append(parts, source.Point.String())
	} else if strings.HasSuffix(source.Name, ".db") {
		parts = append(parts, source.Name)
	}
	var pairs []string
	for _, part := range parts {
		if part != "" && part != "/" {
			pairs = append(pairs, part, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}

// maskedReporter passes every message through a mask.
type maskedReporter struct {
	to   reconcile.Reporter
	mask *strings.Replacer
}

func (m maskedReporter) Status(text string) { m.to.Status(m.mask.Replace(text)) }

func (m maskedReporter) Warn(format string, args ...any) {
	m.to.Warn("%s", m.mask.Replace(fmt.Sprintf(format, args...)))
}
