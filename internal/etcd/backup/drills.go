package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

const drillFolder = "drills/"

var drillForm = regexp.MustCompile(`^drills/(\d{10})\.(started|json)$`)

func claimName(number int64) string  { return fmt.Sprintf("%s%010d.started", drillFolder, number) }
func resultName(number int64) string { return fmt.Sprintf("%s%010d.json", drillFolder, number) }

// DrillEntry is what a listing says of one drill.
type DrillEntry struct {
	Number int64
	// Started is when S3 stored the claim, and Ended when it stored the result. Each is zero if there is no such object.
	Started, Ended time.Time
}

// ListDrills returns the folder's drills in the order of their numbers, and the time on S3's clock.
func (s *Store) ListDrills(ctx context.Context) (drills []DrillEntry, now time.Time, err error) {
	now, err = s.walk(ctx, s3.ListObjectsV2Input{Prefix: s.key(drillFolder)}, func(o object) {
		parts := drillForm.FindStringSubmatch(o.name)
		if parts == nil {
			return
		}
		number, _ := strconv.ParseInt(parts[1], 10, 64) // The pattern has matched.
		if len(drills) == 0 || drills[len(drills)-1].Number != number {
			drills = append(drills, DrillEntry{Number: number})
		}
		if entry := &drills[len(drills)-1]; parts[2] == "started" {
			entry.Started = o.stored
		} else {
			entry.Ended = o.stored
		}
	})
	return drills, now, err
}

// ClaimDrill reports whether this call gave a drill to a machine. Of all that claim one number, at most one succeeds.
func (s *Store) ClaimDrill(ctx context.Context, number int64, machine string) (bool, error) {
	err := s.upload(ctx, claimName(number), text(machine))
	if nameTaken(err) {
		return false, nil
	}
	return err == nil, failure("store", s.String()+claimName(number), err)
}

// DrillClaimant returns the machine that has claimed a drill.
func (s *Store) DrillClaimant(ctx context.Context, number int64) (string, error) {
	machine, err := s.readSmall(ctx, claimName(number))
	return string(machine), err
}

// ReleaseDrill deletes a claim, so that its number can be claimed again.
func (s *Store) ReleaseDrill(ctx context.Context, number int64) error {
	return s.delete(ctx, claimName(number))
}

// PutDrill stores the result of a drill. It never replaces one.
func (s *Store) PutDrill(ctx context.Context, number int64, result agentapi.Drill) error {
	content, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return s.create(ctx, resultName(number), text(string(content)))
}

// GetDrill returns the result of a drill. One that does not parse counts as a failure, so that another drill soon follows.
func (s *Store) GetDrill(ctx context.Context, number int64) (result agentapi.Drill, err error) {
	content, err := s.readSmall(ctx, resultName(number))
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(content, &result); err != nil {
		return agentapi.Drill{Error: fmt.Sprintf("%s%s is not the result of a drill: %v", s, resultName(number), err)}, nil
	}
	return result, nil
}

// DeleteDrill deletes the claim and the result of a drill.
func (s *Store) DeleteDrill(ctx context.Context, number int64) error {
	return errors.Join(s.delete(ctx, claimName(number)), s.delete(ctx, resultName(number)))
}

// HoldsDelta reports whether a delta is in the folder. A failed download does not tell, since S3 can report a missing
// key as AccessDenied.
func (s *Store) HoldsDelta(ctx context.Context, d catalog.Delta) (bool, error) {
	found, err := s.first(ctx, d.Name())
	return len(found.objects) > 0 && found.objects[0].name == d.Name(), err
}

// readSmall returns the first 64 KiB of an object.
func (s *Store) readSmall(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := s.client.Load().GetObject(ctx, &s3.GetObjectInput{Bucket: &s.folder.Bucket, Key: s.key(name)})
	if err != nil {
		return nil, failure("read", s.String()+name, err)
	}
	defer func() { _ = out.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(out.Body, 64<<10))
	return content, failure("read", s.String()+name, err)
}
