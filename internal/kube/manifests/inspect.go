package manifests

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
)

// step is what one object needs. Exactly one of inspectWanted and inspectRemoved fills it in, and neither changes anything.
type step struct {
	id identity
	// wanted is nil if the object's manifest is gone, and last if the inventory lacks the object.
	wanted *Object
	last   *record

	path string
	// live is nil if the object does not exist. manifest is wanted's content as it is to be applied.
	live, manifest *unstructured.Unstructured
	// own is the UID of the live object, if that is ours.
	own    types.UID
	action Action
	fields []string
	// shared holds the fields that must be removed apart from applying.
	shared []fieldpath.Path
	// obstacle says why a wanted object cannot be applied, and mayPass that it will be possible once something else exists.
	obstacle string
	mayPass  bool
	warnings []string
}

func (s *step) edited() bool { return !s.last.holds(*s.wanted) }

func (s *step) source() string {
	if s.wanted != nil {
		return s.wanted.Source
	}
	return s.last.Source
}

func (s *step) warn(format string, args ...any) {
	s.warnings = append(s.warnings, s.source()+": "+fmt.Sprintf(format, args...))
}

func (s *step) read(ctx context.Context, api API) error {
	s.live = &unstructured.Unstructured{}
	err := api.Get(ctx, s.path, s.live)
	if kube.HasStatus(err, http.StatusNotFound) {
		s.live, err = nil, nil
	}
	return err
}

func (s *step) inspectWanted(ctx context.Context, api API, served servedKinds) error {
	s.manifest = s.wanted.Content.DeepCopy()
	s.manifest.SetNamespace(s.id.namespace)
	if s.path = served.path(s.id, s.manifest.GroupVersionKind().Version); s.path == "" {
		s.obstacle, s.mayPass = fmt.Sprintf("the API server has no kind %s in %s", s.id.Kind, s.manifest.GetAPIVersion()), served.mayBeDefinedLater(s.id.GroupKind)
		if versions := served.versions(s.id.GroupKind); len(versions) > 0 {
			s.obstacle += "; use the version " + strings.Join(versions, " or ")
		}
		return nil
	}
	if s.id.name == "" || strings.ContainsAny(s.id.name+s.id.namespace, "/%") {
		s.obstacle = "it needs a metadata.name, without a slash or a percent sign"
		return nil
	}
	if err := s.read(ctx, api); err != nil {
		return s.sortOut(err)
	}
	if s.live != nil {
		return s.sortOut(s.inspectUpdate(ctx, api))
	}
	if slices.Contains(taskKinds, s.id.GroupKind) && !s.edited() {
		return nil
	}
	s.action = Create
	return s.sortOut(api.ApplyAs(ctx, manager, s.path, true, s.manifest, &unstructured.Unstructured{}))
}

// claim decides which of the live object's fields to set or remove, and adjusts the manifest to that. It returns whose
// the object is if it must be left alone, and "" otherwise.
func (s *step) claim() string {
	forced := s.manifest.GetAnnotations()[forceAnnotation] == "true" || s.live.GetAnnotations()[forceAnnotation] == "true"
	owner := otherOwner(s.live, s.manifest, s.last)
	if owner == "" {
		s.own = s.live.GetUID()
	}
	if owner == "" || forced {
		s.shared = removedButShared(s.manifest, s.live, s.last)
	}
	if owner == "" && !forced {
		if left := yield(s.manifest, s.live, s.last, s.edited()); len(left) > 0 {
			s.warn("%s differs from its manifest in %s. That is left as it is; to undo it, give the object the annotation %s=true",
				s.id, strings.Join(left, ", and in "), forceAnnotation)
		}
	}
	if inventory := s.live.GetAnnotations()[talosInventory]; inventory != "" {
		_ = unstructured.SetNestedField(s.manifest.Object, inventory, "metadata", "annotations", talosInventory) // A bad manifest fails in compare.
	}
	if forced {
		return ""
	}
	return owner
}

// inspectUpdate decides what to do with an object that exists, from a dry run of its manifest.
func (s *step) inspectUpdate(ctx context.Context, api API) error {
	owner := s.claim()
	err := s.compare(ctx, api)
	for _, path := range s.shared {
		s.fields = append(s.fields, fieldName(path))
	}
	switch taken := owner != "" && (len(s.fields) > 0 || isRefusal(err)); {
	case taken && s.wanted.Default:
		// The user has not asked for this object, so it must not hold an upgrade up.
		s.warn("%s is left as it is, because %s", s.id, owner)
		return nil
	case taken:
		s.obstacle = fmt.Sprintf("%s, and it differs from the manifest; remove it from the manifest, or take it over with the annotation %s=true",
			owner, forceAnnotation)
		return nil
	case kube.HasStatus(err, http.StatusUnprocessableEntity) && strings.Contains(err.Error(), "cannot change roleRef") && slices.Contains(bindingKinds, s.id.GroupKind):
		if !s.edited() {
			s.obstacle = "it has another role; delete it, and run `pulumi up --refresh`"
			return nil
		}
		s.action, s.fields, s.shared = Replace, []string{"roleRef"}, nil
		return s.tryUnderAnotherName(ctx, api)
	case kube.HasStatus(err, http.StatusUnprocessableEntity) && slices.ContainsFunc(s.live.GetManagedFields(), isInherited):
		// Talos's fields may be what is in the way, as those of a probe of another type are. They go when it is really applied.
		s.action, err = Update, nil
	case isRefusal(err) && strings.Contains(err.Error(), "duplicate entries") && (s.last == nil || !s.last.Applied):
		// Talos has just created it, by a call that accepts a repeated variable or port.
		s.warn("%s repeats an entry of a list, so it cannot be updated until you remove the repeat", s.id)
		return nil
	case err == nil && len(s.fields) > 0:
		s.action = Update
	}
	return err
}

var errChangedMeanwhile = errors.New("it changed while it was compared with its manifest")

// compare finds the fields that applying would change.
func (s *step) compare(ctx context.Context, api API) error {
	applied := &unstructured.Unstructured{}
	if err := api.ApplyAs(ctx, manager, s.path, true, s.manifest, applied); err != nil {
		return err
	}
	if applied.GetResourceVersion() != s.live.GetResourceVersion() {
		return errChangedMeanwhile
	}
	s.fields = changedFields(s.live, applied)
	// Talos also manages the defaults that its objects got. The API server puts those back, so only true removals differ.
	if rest := withoutFormerFields(applied, s.manifest); rest != nil {
		defaulted := &unstructured.Unstructured{}
		if err := api.UpdateAs(ctx, manager, s.path, true, rest, defaulted); kube.HasStatus(err, http.StatusConflict) {
			return errChangedMeanwhile
		} else if err != nil {
			return err
		}
		s.fields = changedFields(s.live, defaulted)
	}
	return nil
}

// tryUnderAnotherName shows that an object can be made before the one of its name is deleted.
func (s *step) tryUnderAnotherName(ctx context.Context, api API) error {
	const suffix = "-kubetier-dry-run"
	trial := s.manifest.DeepCopy()
	trial.SetName(s.id.name + suffix)
	return api.ApplyAs(ctx, manager, s.path+suffix, true, trial, &unstructured.Unstructured{})
}

func (s *step) inspectRemoved(ctx context.Context, api API, served servedKinds) error {
	versions := served.versions(s.id.GroupKind)
	if len(versions) == 0 || s.id.name == "" {
		return nil
	}
	s.path = served.path(s.id, versions[0])
	if err := s.read(ctx, api); err != nil || s.live == nil || s.live.GetDeletionTimestamp() != nil {
		return err
	}
	reason, err := s.reasonToKeep(ctx, api)
	if reason != "" {
		s.warn("%s is in no manifest any more, but is kept because %s. Delete it yourself if it should go", s.id, reason)
	} else if err == nil {
		s.action = Delete
	}
	return err
}

func (s *step) reasonToKeep(ctx context.Context, api API) (string, error) {
	switch s.live.GetAnnotations()[pruneAnnotation] {
	case "true":
		return "", nil
	case "false":
		return "it has the annotation " + pruneAnnotation + "=false", nil
	}
	if slices.Contains(dataKinds, s.id.GroupKind) {
		return "data could go with it", nil
	}
	if owner := otherOwner(s.live, nil, s.last); owner != "" {
		return owner, nil
	}
	if applier := otherApplier(s.live); applier != "" {
		return applier + " applies it too", nil
	}
	if s.live.GetAnnotations()[forceAnnotation] == "true" {
		return "somebody else may have made it", nil
	}
	path := "/api/v1/persistentvolumeclaims"
	if s.id.namespace != "" {
		path = "/api/v1/namespaces/" + s.id.namespace + "/persistentvolumeclaims"
	}
	var claims corev1.PersistentVolumeClaimList
	err := api.Get(ctx, path, &claims)
	for _, claim := range claims.Items {
		if slices.ContainsFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == s.live.GetUID() }) {
			return "the volume claim " + claim.Name + " would go with it", nil
		}
	}
	return "", err
}

// isRefusal reports whether the API server would give the same request the same answer again.
func isRefusal(err error) bool {
	status, answered := errors.AsType[*kube.StatusError](err)
	switch {
	case !answered || strings.Contains(status.Message, "not yet ready to handle request"):
		return false
	case status.Code == http.StatusInternalServerError:
		// The server reports a field of an unknown name or of the wrong type as an error of its own.
		return strings.Contains(status.Message, "failed to create typed patch object")
	}
	return status.Code/100 == 4 && !slices.Contains([]int{http.StatusUnauthorized, http.StatusConflict, http.StatusTooManyRequests}, status.Code)
}

// sortOut records an error that is about a wanted object itself as its obstacle, and returns any other.
func (s *step) sortOut(err error) error {
	status, answered := errors.AsType[*kube.StatusError](err)
	if !answered {
		return err
	}
	// The namespace may come from elsewhere, and a webhook's pods may need workers, which are made after the control plane.
	s.mayPass = status.Code == http.StatusNotFound || slices.ContainsFunc(
		[]string{"failed calling webhook", "conversion webhook", "error looking up service account"},
		func(text string) bool { return strings.Contains(status.Message, text) })
	if !s.mayPass && !isRefusal(err) {
		return err
	}
	s.action, s.obstacle = "", "the API server says: "+status.Message
	if s.wanted.Secret {
		s.obstacle = fmt.Sprintf("the API server answers with HTTP %d. Its reason could quote a secret; `kubectl apply --server-side --dry-run=server` shows it", status.Code)
	}
	if strings.Contains(status.Message, "immutable") {
		s.obstacle += ". To change a field that is immutable, give the object a new name, or delete it first"
	}
	return nil
}
