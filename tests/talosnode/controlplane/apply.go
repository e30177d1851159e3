package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubetier/pulumi-kubetier/tests/talosnode/kube"
)

// Apply creates the objects that do not exist. It never changes or deletes one (manifest_apply.go).
func Apply(ctx context.Context, client *kube.Client, objects []kube.Object) error {
	served := map[string]*metav1.APIResourceList{}
	var problems error
	for _, o := range objects {
		u := &unstructured.Unstructured{Object: o}
		name := u.GetKind() + " " + u.GetName()
		path, err := collection(ctx, client, served, u)
		if err != nil {
			problems = errors.Join(problems, wrap(name, err))
			continue
		}
		if err = client.Get(ctx, path+"/"+u.GetName(), nil); apierrors.IsNotFound(err) {
			if err = client.Do(ctx, http.MethodPost, path+"?fieldManager=talos", o, nil); err == nil {
				log.Printf("manifests: created %s", name)
			}
		}
		switch {
		case err == nil, apierrors.IsAlreadyExists(err):
		case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsMethodNotSupported(err):
			problems = errors.Join(problems, wrap(name, err))
		default:
			return errors.Join(problems, wrap(name, err))
		}
	}
	return problems
}

// collection finds the path that objects like u are created at.
func collection(ctx context.Context, client *kube.Client, served map[string]*metav1.APIResourceList, u *unstructured.Unstructured) (string, error) {
	base := "/apis/" + u.GetAPIVersion()
	if u.GetAPIVersion() == "v1" {
		base = "/api/v1"
	}
	if served[base] == nil {
		list := &metav1.APIResourceList{}
		if err := client.Get(ctx, base, list); err != nil {
			return "", err
		}
		served[base] = list
	}
	for _, r := range served[base].APIResources {
		if r.Kind != u.GetKind() || strings.Contains(r.Name, "/") {
			continue
		}
		if r.Namespaced {
			base += "/namespaces/" + cmp.Or(u.GetNamespace(), metav1.NamespaceDefault)
		}
		return base + "/" + r.Name, nil
	}
	return "", fmt.Errorf("no matches for the kind in version %s", u.GetAPIVersion())
}
