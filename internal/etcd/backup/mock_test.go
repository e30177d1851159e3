package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

const prefix = "etcd-1/"

// mockS3 is one bucket as a machine's role sees it: the role may list only under prefix, and may not ask about the bucket.
// Its clock stands still unless a test moves it.
type mockS3 struct {
	t              *testing.T
	bucket, region string
	dir            string
	// objectLock makes uploads need a checksum.
	objectLock bool
	// optIn answers a request for another region as a region that was launched after 2019 does.
	optIn bool
	// refuse answers a request with an error, if it returns a status.
	refuse func(operation, name string) (status int, code string)
	// stored is called with the file of each new object.
	stored func(path string)

	mu      sync.Mutex
	now     time.Time
	objects map[string]mockObject
	uploads map[string]map[int]mockPart
	// operations counts the requests that reached the bucket's region, and hosts those to each host.
	operations, hosts map[string]int
	sent              int64
}

type mockObject struct {
	path   string
	stored time.Time
}

func newMock(t *testing.T) *mockS3 {
	return &mockS3{
		t: t, bucket: "backups", region: "eu-west-1", dir: t.TempDir(), now: time.Now().UTC().Truncate(time.Second),
		objects: map[string]mockObject{}, uploads: map[string]map[int]mockPart{}, operations: map[string]int{}, hosts: map[string]int{},
	}
}

// config is that of a machine in a region. The SDK chooses its own endpoints, and every connection goes to the mock.
func (m *mockS3) config(region string) aws.Config {
	server := httptest.NewTLSServer(m)
	m.t.Cleanup(server.Close)
	return aws.Config{
		Region:     region,
		HTTPClient: clientOf(server),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "key", SecretAccessKey: "secret"}, nil
		}),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
	}
}

// clientOf returns a client that connects to a server whatever the host in the URL.
func clientOf(server *httptest.Server) *http.Client {
	transport := server.Client().Transport.(*http.Transport)
	if server.TLS != nil {
		transport.TLSClientConfig.ServerName = "example.com"
	}
	transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, network, server.Listener.Addr().String())
	}
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (m *mockS3) folder() agentapi.Folder { return agentapi.Folder{Bucket: m.bucket, Prefix: prefix} }
func (m *mockS3) open() *Store            { return Open(m.config(m.region), m.folder()) }

// add stores an object whose content is its name.
func (m *mockS3) add(name string, stored time.Time) {
	path, _ := m.spool(strings.NewReader(name))
	m.objects[prefix+name] = mockObject{path, stored}
}

func (m *mockS3) names() (names []string) {
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		names = append(names, strings.TrimPrefix(key, prefix))
	}
	return names
}

func (m *mockS3) spool(content io.Reader) (string, error) {
	file, err := os.CreateTemp(m.dir, "")
	if err != nil {
		m.t.Error(err)
		return "", err
	}
	_, err = io.Copy(file, content)
	return file.Name(), cmp.Or(err, file.Close())
}

func fail(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Refused by the mock.</Message><RequestId>4442587FB7D0A2F9</RequestId></Error>", code)
}

func operationOf(r *http.Request, key string) string {
	query := r.URL.Query()
	switch {
	case key == "" && r.Method == http.MethodGet && query.Get("list-type") == "2":
		return "list"
	case key == "":
		return "bucket"
	case query.Has("uploads"):
		return "begin"
	case query.Has("uploadId"):
		return map[string]string{"PUT": "part", "POST": "complete", "DELETE": "abort"}[r.Method]
	}
	return strings.ToLower(r.Method)
}

func (m *mockS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w.Header().Set("Date", m.now.Format(http.TimeFormat))
	m.hosts[r.Host]++
	key, found := strings.TrimPrefix(r.URL.Path, "/"), strings.HasPrefix(r.Host, m.bucket+".s3.")
	if !found {
		var bucket string
		bucket, key, _ = strings.Cut(key, "/")
		found = bucket == m.bucket
	}
	operation := operationOf(r, key)
	signedAt, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	switch {
	case !found:
		fail(w, http.StatusNotFound, "NoSuchBucket")
	case strings.Split(r.Header.Get("Authorization"), "/")[2] != m.region:
		m.redirect(w, r)
	case m.now.Sub(signedAt).Abs() > 15*time.Minute:
		fail(w, http.StatusForbidden, "RequestTimeTooSkewed")
	case !strings.HasPrefix(cmp.Or(key, r.URL.Query().Get("prefix")), prefix):
		fail(w, http.StatusForbidden, "AccessDenied")
	default:
		m.operations[operation]++
		if m.refuse != nil {
			if status, code := m.refuse(operation, strings.TrimPrefix(key, prefix)); status != 0 {
				_, _ = io.Copy(io.Discard, r.Body)
				fail(w, status, code)
				return
			}
		}
		m.serve(w, r, operation, key)
	}
}

func (m *mockS3) redirect(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		m.t.Errorf("a body of %d bytes was sent to %s, which would hang up on it", r.ContentLength, r.Host)
	}
	if !m.optIn || r.Method == http.MethodHead {
		w.Header().Set("X-Amz-Bucket-Region", m.region)
	}
	if m.optIn {
		fail(w, http.StatusBadRequest, "IllegalLocationConstraintException")
		return
	}
	fail(w, http.StatusMovedPermanently, "PermanentRedirect")
}

func (m *mockS3) serve(w http.ResponseWriter, r *http.Request, operation, key string) {
	switch operation {
	case "list":
		m.list(w, r.URL.Query())
	case "get":
		object, ok := m.objects[key]
		if !ok {
			fail(w, http.StatusForbidden, "AccessDenied")
			return
		}
		file, err := os.Open(object.path)
		if err != nil {
			m.t.Error(err)
			return
		}
		defer func() { _ = file.Close() }()
		w.Header().Set("Content-Type", "binary/octet-stream")
		http.ServeContent(countingWriter{w, &m.sent}, r, "", object.stored, file)
	case "delete":
		delete(m.objects, key)
		w.WriteHeader(http.StatusNoContent)
	default:
		m.write(w, r, operation, key)
	}
}

// list gives pages of three objects, since S3 may give fewer than were asked for.
func (m *mockS3) list(w http.ResponseWriter, query url.Values) {
	limit, _ := strconv.Atoi(cmp.Or(query.Get("max-keys"), "3"))
	page, next, last := "<EncodingType>"+query.Get("encoding-type")+"</EncodingType>", "", ""
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		rest, ok := strings.CutPrefix(key, query.Get("prefix"))
		if !ok || key <= query.Get("start-after") || fmt.Sprintf("%x", key) <= query.Get("continuation-token") || query.Has("delimiter") && strings.Contains(rest, "/") {
			continue
		}
		if limit--; limit < 0 {
			next = fmt.Sprintf("<IsTruncated>true</IsTruncated><NextContinuationToken>%x</NextContinuationToken>", last)
			break
		}
		last = key
		info, _ := os.Stat(m.objects[key].path)
		if query.Get("encoding-type") == "url" {
			key = url.QueryEscape(key)
		}
		page += fmt.Sprintf("<Contents><Key>%s</Key><LastModified>%s</LastModified><Size>%d</Size></Contents>", key, m.objects[last].stored.Format(time.RFC3339), info.Size())
	}
	_, _ = fmt.Fprintf(w, "<ListBucketResult>%s%s</ListBucketResult>", page, next)
}

type countingWriter struct {
	http.ResponseWriter
	count *int64
}

func (w countingWriter) Write(data []byte) (int, error) {
	*w.count += int64(len(data))
	return w.ResponseWriter.Write(data)
}
