package manifests

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubetier/pulumi-kubetier/internal/retry"
)

const (
	inspectionsAtOnce = 8
	// triesAtBusyObject is for an object whose status changes all the time, as a DaemonSet's does while its pods start.
	triesAtBusyObject = 5
)

// run is one pass over a goal.
type run struct {
	api     API
	goal    Goal
	records []record
	// served is nil if the kinds must be discovered before the next inspection.
	served servedKinds
}

// Plan says what Apply would do. It changes nothing.
func Plan(ctx context.Context, api API, goal Goal) (report Report, err error) {
	r := run{api: api, goal: goal}
	if r.records, err = readInventory(ctx, api, goal.Before); err != nil {
		return report, err
	}
	steps, err := r.inspect(ctx, func(*step) bool { return true })
	if err != nil {
		return report, err
	}
	for _, s := range steps {
		if s.mayPass && s.live == nil && needsOneOf(s, steps) {
			s.action, s.obstacle = Create, ""
		}
		if s.action != "" {
			report.addChange(s)
		}
		report.addProblems(s)
	}
	return report, nil
}

// Apply creates and updates the goal's objects, and then deletes those that have left it. It deletes nothing if an edit
// is refused or has to wait, since that may be what takes the place of an old object. It can be killed and run again.
func Apply(ctx context.Context, api API, goal Goal, wait retry.Policy) (report Report, _ error) {
	r := run{api: api, goal: goal}
	await := func(try func() error) error {
		return wait.Until(ctx, func() error {
			err := try()
			if err == nil || errors.Is(err, errBadInventory) || isRefusal(err) {
				return err
			}
			r.served = nil
			return retry.Waiting("the API to take the manifests: %v", err)
		})
	}
	// An object is on record before it is made, so that none is ever lost track of.
	if err := await(func() (err error) {
		r.records, err = track(ctx, api, goal.Before, goal.Objects)
		return err
	}); err != nil {
		return report, err
	}
	var done []*step
	for _, phase := range []func(*step) bool{
		func(s *step) bool { return s.wanted != nil && s.id.isDefinition() },
		func(s *step) bool { return s.wanted != nil && !s.id.isDefinition() },
		func(s *step) bool { return s.wanted == nil && len(report.Refusals) == 0 && !report.Waiting },
	} {
		// The API server takes a moment to serve what a definition says, whether Talos or this run has applied it.
		if slices.ContainsFunc(done, func(s *step) bool { return s.id.GroupKind == definitionKind }) {
			r.served = nil
		}
		var steps []*step
		if err := await(func() (err error) {
			if steps, err = r.inspect(ctx, phase); err != nil {
				return err
			}
			return r.take(ctx, steps, done, &report)
		}); err != nil {
			return report, err
		}
		for _, s := range steps {
			report.addProblems(s)
		}
		done = append(done, steps...)
	}
	records := r.recordsAfter(done)
	return report, await(func() error { return writeInventory(ctx, api, records) })
}

func (r *run) discover(ctx context.Context) (servedKinds, error) {
	all := slices.Clone(r.goal.Objects)
	for _, record := range r.records {
		all = append(all, record.Object)
	}
	return discover(ctx, r.api, all)
}

// inspect returns the steps that pass a filter: first those of the wanted objects, and then those of the removed ones.
func (r *run) inspect(ctx context.Context, filter func(*step) bool) (steps []*step, err error) {
	if r.served == nil {
		if r.served, err = r.discover(ctx); err != nil {
			return nil, err
		}
	}
	steps = slices.DeleteFunc(r.match(r.served), func(s *step) bool { return !filter(s) })
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inspectionsAtOnce)
	for _, s := range steps {
		group.Go(func() error {
			if err := s.inspect(ctx, r.api, r.served); err != nil {
				return fmt.Errorf("%s: %w", s.id, err)
			}
			return nil
		})
	}
	return steps, group.Wait()
}

func (s *step) inspect(ctx context.Context, api API, served servedKinds) (err error) {
	if s.wanted == nil {
		return s.inspectRemoved(ctx, api, served)
	}
	blank := *s
	for range triesAtBusyObject {
		*s = blank
		if err = s.inspectWanted(ctx, api, served); !errors.Is(err, errChangedMeanwhile) {
			break
		}
	}
	return err
}

// match pairs the goal's objects with their records.
func (r *run) match(served servedKinds) (steps []*step) {
	byID := map[identity]*step{}
	for _, object := range r.goal.Objects {
		id := served.identify(object.Content)
		if object.Default && slices.ContainsFunc(r.records, func(last record) bool {
			return slices.Contains(r.goal.Unread, last.Source) && served.identify(last.Content) == id
		}) {
			// The user's own, which takes its place, is only out of reach.
			continue
		}
		if first := byID[id]; first == nil {
			byID[id] = &step{id: id, wanted: &object}
			steps = append(steps, byID[id])
		} else if !object.Default && !reflect.DeepEqual(first.wanted.Content, object.Content) {
			first.warn("%s is also in %s, where it differs and is ignored; keep only one of the two", id, object.Source)
		}
	}
	// Removed objects go in the reverse of their order, since a manifest lists what others need first.
	var removed []*step
	for _, record := range r.records {
		id := served.identify(record.Content)
		if byID[id] == nil && !slices.Contains(r.goal.Unread, record.Source) {
			byID[id] = &step{id: id}
			removed = append(removed, byID[id])
		}
		if s := byID[id]; s != nil && s.last == nil {
			s.last = &record
		}
	}
	slices.Reverse(removed)
	return append(steps, removed...)
}

// needsOneOf reports whether one of the steps makes an object's namespace or defines its kind.
func needsOneOf(s *step, steps []*step) bool {
	return slices.ContainsFunc(steps, func(other *step) bool {
		if other.wanted == nil || other.obstacle != "" {
			return false
		}
		if s.path != "" {
			return other.action == Create && other.id == identity{GroupKind: namespaceKind, name: s.id.namespace}
		}
		group, _, _ := unstructured.NestedString(other.wanted.Content.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(other.wanted.Content.Object, "spec", "names", "kind")
		return other.id.GroupKind == definitionKind && s.id.GroupKind == schema.GroupKind{Group: group, Kind: kind}
	})
}

func (r *run) take(ctx context.Context, steps, done []*step, report *Report) error {
	for _, s := range steps {
		if s.path == "" && s.mayPass && needsOneOf(s, done) {
			return fmt.Errorf("the kind %s is defined, but not served yet", s.id.GroupKind)
		}
		if err := s.take(ctx, r.api); err != nil {
			return fmt.Errorf("%s: %w", s.id, err)
		}
		if s.action != "" {
			report.addChange(s)
		}
	}
	return nil
}

func (s *step) take(ctx context.Context, api API) (err error) {
	switch {
	case s.action == Delete:
		if err = api.DeleteExactly(ctx, s.path, s.live.GetUID()); isRefusal(err) {
			s.action, s.obstacle, err = "", fmt.Sprintf("it cannot be deleted: %v; to keep it, give it the annotation %s=false", err, pruneAnnotation), nil
		}
		return err
	case s.action == Replace:
		err = api.DeleteExactly(ctx, s.path, s.live.GetUID())
	case s.own != "" && slices.ContainsFunc(s.live.GetManagedFields(), isInherited):
		err = takeOver(ctx, api, s.path)
	}
	if err == nil && s.action != "" {
		applied := &unstructured.Unstructured{}
		if err = api.ApplyAs(ctx, manager, s.path, false, s.manifest, applied); s.action != Update {
			s.own = applied.GetUID()
		}
		if err == nil && len(s.shared) > 0 {
			for _, path := range s.shared {
				without(applied.Object, path)
			}
			err = api.UpdateAs(ctx, manager, s.path, false, applied, &unstructured.Unstructured{})
		}
	}
	return s.sortOut(err)
}

// recordsAfter returns the new inventory. An object that could not be applied keeps its record, so that it still counts as edited.
func (r *run) recordsAfter(done []*step) (records []record) {
	settled := map[identity]bool{}
	for _, s := range done {
		if settled[s.id] = s.obstacle == ""; s.wanted != nil && s.obstacle == "" {
			record := newRecord(*s.wanted, true)
			record.UID = s.own
			records = append(records, record)
		}
	}
	for _, record := range r.records {
		if !settled[r.served.identify(record.Content)] {
			records = append(records, record)
		}
	}
	return records
}
