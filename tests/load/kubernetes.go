package load

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const (
	label = "load"
	field = "value"
)

type kubernetesStore struct {
	client *rest.RESTClient
	id     string
}

// Kubernetes returns a new, empty space of keys, each a ConfigMap.
func Kubernetes(t testing.TB, config *rest.Config) Store {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		t.Fatal(err)
	}
	return kubernetesStore{client: client, id: strings.ToLower(rand.Text()[:8])}
}

func (kubernetesStore) String() string { return "the Kubernetes API" }

// request is sent once: client-go's own retries would hide failures, and could apply one write twice.
func (s kubernetesStore) request(verb string) *rest.Request {
	return s.client.Verb(verb).MaxRetries(0).Namespace(metav1.NamespaceDefault).Resource("configmaps")
}

func (s kubernetesStore) all() *rest.Request {
	return s.request("GET").Param("labelSelector", label+"="+s.id)
}

func (s kubernetesStore) name(key string) string { return s.id + "-" + key }

func (s kubernetesStore) key(name string) string { return strings.TrimPrefix(name, s.name("")) }

func (s kubernetesStore) Put(ctx context.Context, key, value string) (int64, error) {
	body, err := json.Marshal(corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Name: s.name(key), Labels: map[string]string{label: s.id}},
		Data:       map[string]string{field: value},
	})
	if err != nil {
		return 0, err
	}
	// A server-side apply creates or overwrites in one request.
	var object corev1.ConfigMap
	err = s.request("PATCH").Name(s.name(key)).SetHeader("Content-Type", "application/apply-patch+yaml").
		Param("fieldManager", label).Body(body).Do(ctx).Into(&object)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(object.ResourceVersion, 10, 64)
}

func (s kubernetesStore) Get(ctx context.Context, key string) (string, error) {
	var object corev1.ConfigMap
	err := s.request("GET").Name(s.name(key)).Do(ctx).Into(&object)
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	return object.Data[field], err
}

func (s kubernetesStore) List(ctx context.Context) (map[string]string, int64, error) {
	var list corev1.ConfigMapList
	if err := s.all().Do(ctx).Into(&list); err != nil {
		return nil, 0, err
	}
	all := map[string]string{}
	for _, object := range list.Items {
		all[s.key(object.Name)] = object.Data[field]
	}
	revision, err := strconv.ParseInt(list.ResourceVersion, 10, 64)
	return all, revision, err
}

func (s kubernetesStore) Watch(ctx context.Context, after int64, each func(Event)) error {
	watcher, err := s.all().Param("watch", "true").Param("resourceVersion", strconv.FormatInt(after, 10)).Watch(ctx)
	if err != nil {
		return watchError(err)
	}
	defer watcher.Stop()
	for change := range watcher.ResultChan() {
		object, ok := change.Object.(*corev1.ConfigMap)
		if !ok {
			return watchError(apierrors.FromObject(change.Object))
		}
		event := Event{Key: s.key(object.Name)}
		if event.Revision, err = strconv.ParseInt(object.ResourceVersion, 10, 64); err != nil {
			return err
		}
		if change.Type != watch.Deleted {
			event.Value = object.Data[field]
		}
		each(event)
	}
	return ctx.Err()
}

func watchError(err error) error {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return fmt.Errorf("%w: %w", ErrExpired, err)
	}
	return err
}
