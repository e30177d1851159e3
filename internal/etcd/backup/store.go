// Package backup keeps an etcd tier's snapshots and deltas in S3. A Store reads and writes one folder, and a Keeper decides when
// to take a snapshot and which ones to delete. Their ages come from S3's clock, which every member shares.
package backup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

// callTimeout bounds a request that carries no snapshot, with its retries.
const callTimeout = time.Minute

// transferTimeout bounds the transfer of a snapshot, so that a stalled connection cannot end all later backups.
// It allows for a speed of one megabyte a second.
func transferTimeout(size int64) time.Duration {
	return callTimeout + time.Duration(size>>20)*time.Second
}

// Store is a folder of backups. It is safe for concurrent use.
type Store struct {
	folder agentapi.Folder
	// client is for the region in which the bucket was last found.
	client atomic.Pointer[s3.Client]
}

// Open returns the store of a folder, whose bucket may be in any region of the config's partition. It sends no request.
func Open(cfg aws.Config, folder agentapi.Folder) *Store {
	s := &Store{folder: folder}
	s.client.Store(s3.NewFromConfig(cfg, func(o *s3.Options) {
		// What is read is checked against etcd's SHA-256, which also covers the time before the upload.
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		// A name with dots does not work as part of a host name. Over plain HTTP the SDK would try it, even before an IP address.
		o.UsePathStyle = strings.Contains(folder.Bucket, ".")
	}))
	return s
}

// String returns the folder's s3:// address.
func (s *Store) String() string { return "s3://" + s.folder.Bucket + "/" + s.folder.Prefix }

func (s *Store) key(name string) *string { return aws.String(s.folder.Prefix + name) }

// List returns the snapshots in the folder.
func (s *Store) List(ctx context.Context) (Listing, error) {
	objects, now, err := s.objects(ctx)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Now: now}
	for _, object := range objects {
		if snapshot, ok := describe(object.name, object.stored); ok {
			listing.Snapshots = append(listing.Snapshots, snapshot)
		}
	}
	sortOldestFirst(listing.Snapshots)
	return listing, nil
}

type object struct {
	// name is the key without the folder's prefix.
	name   string
	stored time.Time
	size   int64
}

type page struct {
	objects []object
	now     time.Time
	// next is the token of the next page, if there is one.
	next *string
}

// objects returns every object in the folder, without those in its subfolders, and the time on S3's clock.
func (s *Store) objects(ctx context.Context) (all []object, now time.Time, err error) {
	now, err = s.walk(ctx, s3.ListObjectsV2Input{Prefix: s.key(""), Delimiter: aws.String("/")}, func(o object) { all = append(all, o) })
	return all, now, err
}

// walk visits the objects of a listing, of which it holds one page at a time. It returns the time on S3's clock.
func (s *Store) walk(ctx context.Context, in s3.ListObjectsV2Input, visit func(object)) (time.Time, error) {
	for {
		page, err := s.page(ctx, &in)
		if err != nil {
			return time.Time{}, err
		}
		for _, object := range page.objects {
			visit(object)
		}
		if in.ContinuationToken = page.next; page.next == nil {
			return page.now, nil
		}
	}
}

// first lists the first object whose name starts with the given text. It is the cheapest request that the machines'
// role allows, so it also serves to find the bucket's region and to read S3's clock.
func (s *Store) first(ctx context.Context, start string) (page, error) {
	return s.page(ctx, &s3.ListObjectsV2Input{Prefix: s.key(start), MaxKeys: aws.Int32(1)})
}

func (s *Store) page(ctx context.Context, in *s3.ListObjectsV2Input) (page, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// A key can hold characters that XML cannot, and one such object would otherwise make the folder unreadable.
	in.Bucket, in.EncodingType = &s.folder.Bucket, types.EncodingTypeUrl
	client := s.client.Load()
	out, err := client.ListObjectsV2(ctx, in)
	if region := s.regionAfter(ctx, client, err); region != "" && region != client.Options().Region {
		client = s3.New(client.Options(), func(o *s3.Options) { o.Region = region })
		s.client.Store(client)
		out, err = client.ListObjectsV2(ctx, in)
	}
	if err != nil {
		return page{}, failure("list", s.String(), err)
	}
	now, ok := middleware.GetServerTime(out.ResultMetadata)
	if !ok {
		return page{}, fmt.Errorf("cannot list %s: the answer has no Date header", s)
	}
	result := page{now: now.UTC()}
	if aws.ToBool(out.IsTruncated) {
		result.next = out.NextContinuationToken
	}
	for _, item := range out.Contents {
		key := aws.ToString(item.Key)
		if out.EncodingType == types.EncodingTypeUrl {
			if key, err = url.QueryUnescape(key); err != nil {
				return page{}, failure("list", s.String(), err)
			}
		}
		result.objects = append(result.objects, object{strings.TrimPrefix(key, s.folder.Prefix), aws.ToTime(item.LastModified), aws.ToInt64(item.Size)})
	}
	return result, nil
}

// regionAfter returns the bucket's region if a request may have failed for going to another one.
func (s *Store) regionAfter(ctx context.Context, client *s3.Client, err error) string {
	const header = "X-Amz-Bucket-Region"
	answer := response(err)
	if answer == nil {
		return ""
	}
	if region := answer.Header.Get(header); region != "" || answer.StatusCode != http.StatusMovedPermanently && answer.StatusCode != http.StatusBadRequest {
		return region
	}
	// Only HeadBucket is documented to name the region. It does so even when it refuses the request, as it will for this role.
	out, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &s.folder.Bucket})
	if err == nil {
		return aws.ToString(out.BucketRegion)
	}
	if answer = response(err); answer != nil {
		return answer.Header.Get(header)
	}
	return ""
}

func (s *Store) delete(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := s.client.Load().DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &s.folder.Bucket, Key: s.key(name)})
	return failure("delete", s.String()+name, err)
}

// deleteAll deletes objects and returns the first failure. It goes on past a few, so that one protected object does
// not keep all the others, while a bucket that refuses every deletion costs little time.
func (s *Store) deleteAll(ctx context.Context, names []string) error {
	const patience = 10
	var failures []error
	for _, name := range names {
		if err := s.delete(ctx, name); err != nil {
			failures = append(failures, err)
			if len(failures) == patience || errors.Is(err, context.DeadlineExceeded) {
				break
			}
		}
	}
	if len(failures) > 0 {
		return failures[0]
	}
	return nil
}
