package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetier/pulumi-kubetier/internal/names"
)

// Size returns that of any object of the folder, in bytes.
func (s *Store) Size(ctx context.Context, name string) (int64, error) {
	// To a role that may list only a prefix, GetObject can report a missing key as AccessDenied. A listing tells them apart.
	found, err := s.first(ctx, name)
	if err != nil {
		return 0, err
	}
	if len(found.objects) == 0 || found.objects[0].name != name {
		return 0, s.noSuchSnapshot(ctx, name)
	}
	return found.objects[0].size, nil
}

// Get downloads any object of the folder into a file, which it removes if it fails. It does not verify the content.
func (s *Store) Get(ctx context.Context, name, path string) error {
	size, err := s.Size(ctx, name)
	if err != nil {
		return err
	}
	return s.download(ctx, name, path, transferTimeout(size))
}

func (s *Store) download(ctx context.Context, name, path string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out, err := s.client.Load().GetObject(ctx, &s3.GetObjectInput{Bucket: &s.folder.Bucket, Key: s.key(name)})
	if err != nil {
		return failure("read", s.String()+name, err)
	}
	defer func() { _ = out.Body.Close() }()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, out.Body)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(failure("download", s.String()+name, err), os.Remove(path))
	}
	return nil
}

func (s *Store) noSuchSnapshot(ctx context.Context, name string) error {
	missing := fmt.Sprintf("there is no snapshot %s in %s", name, s)
	objects, _, err := s.objects(ctx)
	if err != nil {
		return errors.New(missing)
	}
	var candidates []string
	for _, object := range objects {
		if strings.HasSuffix(object.name, ".db") {
			candidates = append(candidates, object.name)
		}
	}
	if len(candidates) == 0 {
		return fmt.Errorf("%s, which holds no snapshots", missing)
	}
	return fmt.Errorf("%s; the nearest names are %s", missing, strings.Join(names.Neighbours(name, candidates), ", "))
}
