package manifests

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetier/pulumi-kubetier/internal/kube"
)

// The inventory is in the cluster and not in Pulumi's state, so that a restore takes it back together with the objects.
// It is a Secret because manifests hold Secrets.
const (
	inventoryName = "kubetier-manifests"
	inventoryPath = "/api/v1/namespaces/kube-system/secrets/" + inventoryName
	inventoryKey  = "inventory.json.gz"
)

// record is the stored form of an object that may exist. Fields may be added but never renamed.
type record struct {
	Object
	// Applied is false for an object that Talos may have created, and that no deployment has applied yet.
	Applied bool `json:"applied"`
	// UID is that of the live object, if Talos or a deployment made it.
	UID types.UID `json:"uid,omitempty"`
}

// newRecord keeps only a digest of a definition's schema, since a few dozen of those would not fit into a Secret.
func newRecord(object Object, applied bool) record {
	content := object.Content.DeepCopy()
	if content.GroupVersionKind().GroupKind() == definitionKind {
		spec, _ := json.Marshal(content.Object["spec"]) // It was decoded from JSON.
		content.Object["spec"] = fmt.Sprintf("%x", sha256.Sum256(spec))
	}
	return record{Object: Object{Source: object.Source, Content: content}, Applied: applied}
}

func appliedRecords(objects []Object) (records []record) {
	for _, object := range objects {
		records = append(records, newRecord(object, true))
	}
	return records
}

// holds reports whether the object was last applied as it is now.
func (r *record) holds(object Object) bool {
	return r != nil && r.Applied && reflect.DeepEqual(r.Content, newRecord(object, true).Content)
}

// readInventory returns the records of the objects from before if there is no inventory.
func readInventory(ctx context.Context, api API, before []Object) (records []record, err error) {
	var secret corev1.Secret
	if err := api.Get(ctx, inventoryPath, &secret); kube.HasStatus(err, http.StatusNotFound) {
		return appliedRecords(before), nil
	} else if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(secret.Data[inventoryKey]))
	if err == nil {
		err = json.NewDecoder(text).Decode(&records)
	}
	if err != nil {
		return nil, errBadInventory // The decoder's error can quote an object, which may be a Secret.
	}
	return records, nil
}

var errBadInventory = errors.New("the Secret kube-system/" + inventoryName + " cannot be read; delete it, and `up` makes it again")

func writeInventory(ctx context.Context, api API, records []record) error {
	var packed bytes.Buffer
	text := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(text).Encode(records), text.Close()); err != nil {
		return err
	}
	secret := corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: secretKind.Kind},
		ObjectMeta: metav1.ObjectMeta{Name: inventoryName},
		Data:       map[string][]byte{inventoryKey: packed.Bytes()},
	}
	if err := api.ApplyAs(ctx, manager, inventoryPath, false, secret, &corev1.Secret{}); err != nil {
		return fmt.Errorf("storing the Secret kube-system/%s: %w", inventoryName, err)
	}
	return nil
}

// Track adds objects to the inventory before a machine gets a config from which Talos would create them. They are then
// pruned even if the deployment fails and the edit is undone. before is as in Goal.
func Track(ctx context.Context, api API, before, coming []Object) error {
	_, err := track(ctx, api, before, coming)
	return err
}

// track also returns the records that it has stored.
func track(ctx context.Context, api API, before, coming []Object) ([]record, error) {
	records, err := readInventory(ctx, api, before)
	if err != nil {
		return nil, err
	}
	for _, object := range slices.Concat(before, coming) {
		id := writtenIdentity(object.Content)
		if !slices.ContainsFunc(records, func(r record) bool { return writtenIdentity(r.Content) == id }) {
			records = append(records, newRecord(object, false))
		}
	}
	return records, writeInventory(ctx, api, records)
}
