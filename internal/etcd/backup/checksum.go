package backup

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
)

// VerifyChecksum checks the SHA-256 that etcd appends to a snapshot.
func VerifyChecksum(path string) error {
	file, size, err := openSized(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if size <= sha256.Size {
		return fmt.Errorf("the snapshot is corrupt: it has only %d bytes", size)
	}
	sum, err := digest(io.LimitReader(file, size-sha256.Size))
	if err != nil {
		return err
	}
	trailer, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	if !bytes.Equal(sum, trailer) {
		return errors.New("the snapshot is corrupt: its checksum does not match")
	}
	return nil
}

func digest(content io.Reader) ([]byte, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return hash.Sum(nil), err
}

func openSized(path string) (*os.File, int64, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}
