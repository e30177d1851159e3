package delta

import (
	"io"
	"os"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// VerifyFile is Verify for a delta on the disk.
func VerifyFile(path string, want catalog.Delta) error {
	return withFile(path, func(content *io.SectionReader) error { return Verify(content, want) })
}

// ReadFile is Read for a delta on the disk.
func (r *Reader) ReadFile(path string, want catalog.Delta, visit func(Record) error) error {
	return withFile(path, func(content *io.SectionReader) error { return r.Read(content, want, visit) })
}

func withFile(path string, use func(*io.SectionReader) error) error {
	opened, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = opened.Close() }()
	info, err := opened.Stat()
	if err != nil {
		return err
	}
	return use(io.NewSectionReader(opened, 0, info.Size()))
}
