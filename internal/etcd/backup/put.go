package backup

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager"
	"github.com/aws/aws-sdk-go-v2/feature/s3/transfermanager/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

const (
	// The transfer manager holds the first part in memory, and one more part than it sends at a time.
	// partSize is the smallest that S3 allows.
	partSize    = 5 << 20
	partsAtOnce = 2
	// nameAttempts is how many names an upload tries, each a second later than the last.
	nameAttempts = 5
)

var errDiffers = errors.New("it differs from the snapshot that was sent")

// Put verifies the snapshot in a file, stores it under a new name, and reads it back.
func (s *Store) Put(ctx context.Context, path string, revision int64, reason agentapi.Reason) (agentapi.Snapshot, error) {
	if _, ok := catalog.ParseSnapshot(snapshotName(time.Time{}, revision, reason)); !ok {
		return agentapi.Snapshot{}, fmt.Errorf("a snapshot cannot be named after the revision %d and the reason %q", revision, reason)
	}
	if err := VerifyChecksum(path); err != nil {
		return agentapi.Snapshot{}, err
	}
	file, size, err := openSized(path)
	if err != nil {
		return agentapi.Snapshot{}, err
	}
	defer func() { _ = file.Close() }()
	// This also finds the bucket's region. S3 hangs up on a large body that is sent to another one, and its answer is lost.
	clock, err := s.first(ctx, "")
	if err != nil {
		return agentapi.Snapshot{}, err
	}
	var name string
	for attempt := range nameAttempts {
		name = snapshotName(clock.now.Add(time.Duration(attempt)*time.Second), revision, reason)
		if err = s.upload(ctx, name, io.NewSectionReader(file, 0, size)); !nameTaken(err) {
			break
		}
	}
	if err != nil {
		return agentapi.Snapshot{}, failure("store a snapshot in", s.String(), err)
	}

	// Scheduled snapshots are frequent, and S3 has verified the checksum of each part. Reading the end proves that
	// the object is there and that this machine may decrypt it.
	from := int64(0)
	if reason == agentapi.Scheduled {
		from = size - sha256.Size
	}
	stored, err := s.readBack(ctx, name, io.NewSectionReader(file, from, size-from))
	if errors.Is(err, errDiffers) {
		// A snapshot that is known to be damaged must not be the newest. One that could not be read may be sound, and stays.
		return agentapi.Snapshot{}, errors.Join(failure("read back", s.String()+name, err), s.delete(ctx, name))
	}
	if err != nil {
		return agentapi.Snapshot{}, failure("read back", s.String()+name, err)
	}
	snapshot, _ := describe(name, stored)
	return snapshot, nil
}

// upload creates an object, and fails if the key is in use.
func (s *Store) upload(ctx context.Context, name string, content *io.SectionReader) error {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(content.Size()))
	defer cancel()
	_, err := transfermanager.New(s.client.Load(), func(o *transfermanager.Options) {
		o.PartSizeBytes, o.MultipartUploadThreshold, o.Concurrency = partSize, partSize, partsAtOnce
		// With this set, a multipart upload is aborted even if it failed because ctx ended.
		o.FailTimeout = callTimeout
	}).UploadObject(ctx, &transfermanager.UploadObjectInput{
		Bucket: &s.folder.Bucket, Key: s.key(name), Body: content, IfNoneMatch: aws.String("*"),
		// S3 verifies the checksum, and a bucket with Object Lock accepts no upload without one.
		ChecksumAlgorithm: types.ChecksumAlgorithmCrc32,
	})
	return err
}

// readBack compares the end of a file with the same range of an object, and returns the time at which S3 stored the object.
func (s *Store) readBack(ctx context.Context, name string, end *io.SectionReader) (time.Time, error) {
	want, err := digest(end)
	if err != nil {
		return time.Time{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, transferTimeout(end.Size()))
	defer cancel()
	in := &s3.GetObjectInput{Bucket: &s.folder.Bucket, Key: s.key(name)}
	if _, from, _ := end.Outer(); from > 0 {
		in.Range = aws.String(fmt.Sprintf("bytes=%d-", from))
	}
	out, err := s.client.Load().GetObject(ctx, in)
	if err != nil {
		return time.Time{}, err
	}
	defer func() { _ = out.Body.Close() }()
	got, err := digest(out.Body)
	if err == nil && !bytes.Equal(got, want) {
		err = errDiffers
	}
	return aws.ToTime(out.LastModified), err
}
