package backup

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// deltaTimeout bounds the download of a delta, whose size is not known beforehand.
const deltaTimeout = 5 * time.Minute

// Catalog lists the whole folder, which takes one request for each thousand objects.
func (s *Store) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	var content catalog.Catalog
	_, err := s.walk(ctx, s3.ListObjectsV2Input{Prefix: s.key("")}, func(o object) { content.Add(o.name) })
	return &content, err
}

// RecentCatalog is Catalog without the deltas of other histories, and without those that a history's newest base makes
// unnecessary for its newest point.
func (s *Store) RecentCatalog(ctx context.Context, history catalog.History) (*catalog.Catalog, error) {
	var content catalog.Catalog
	add := func(o object) { content.Add(o.name) }
	// A base is stored after its snapshot, so in this order no new base seems to lack its snapshot.
	if _, err := s.walk(ctx, s3.ListObjectsV2Input{Prefix: s.key(catalog.BaseFolder + history.String())}, add); err != nil {
		return nil, err
	}
	if _, err := s.walk(ctx, s3.ListObjectsV2Input{Prefix: s.key(""), Delimiter: aws.String("/")}, add); err != nil {
		return nil, err
	}
	var from int64
	for _, base := range content.UsableBases(history) {
		from = base.Revision
	}
	return &content, s.walkDeltas(ctx, history, from+1, add)
}

// Deltas visits the deltas of a history that end at a revision or later, in the order of their last revisions.
func (s *Store) Deltas(ctx context.Context, history catalog.History, from int64, visit func(catalog.Delta)) error {
	return s.walkDeltas(ctx, history, from, func(o object) {
		if d, ok := catalog.ParseDelta(o.name); ok {
			visit(d)
		}
	})
}

func (s *Store) walkDeltas(ctx context.Context, history catalog.History, from int64, visit func(object)) error {
	_, err := s.walk(ctx, s3.ListObjectsV2Input{Prefix: s.key(catalog.DeltasOf(history)), StartAfter: s.key(catalog.DeltasFrom(history, from))}, visit)
	return err
}

// PutDelta stores the delta in a file. The folder must have been listed before, which finds the bucket's region.
func (s *Store) PutDelta(ctx context.Context, d catalog.Delta, path string) error {
	file, size, err := openSized(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return s.create(ctx, d.Name(), io.NewSectionReader(file, 0, size))
}

// GetDelta downloads a delta into a file, which it removes if it fails. It does not verify the content.
func (s *Store) GetDelta(ctx context.Context, d catalog.Delta, path string) error {
	return s.download(ctx, d.Name(), path, deltaTimeout)
}

// MarkDamaged takes a delta out of the folder's ranges. The delta itself stays, since an earlier version of it may be sound.
func (s *Store) MarkDamaged(ctx context.Context, d catalog.Delta) error {
	return s.create(ctx, d.Name()+catalog.DamagedSuffix, text(""))
}

// create stores an object whose name says what it holds. If the name is taken, an earlier attempt got through.
func (s *Store) create(ctx context.Context, name string, content *io.SectionReader) error {
	if err := s.upload(ctx, name, content); !exists(err) {
		return failure("store", s.String()+name, err)
	}
	return nil
}

func text(content string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(content), 0, int64(len(content)))
}
