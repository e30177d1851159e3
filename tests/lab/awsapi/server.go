// Package awsapi is the lab's AWS API and instance metadata service. It stands in front of moto, and adds
// AWS's limits on requests, the deployer's policy, and signatures and policies for calls made with an instance's role.
package awsapi

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// Server answers AWS calls.
type Server struct {
	backend *url.URL
	cloud   func() *model.Cloud
	changed func() error
	seed    string

	mu    sync.Mutex
	calls map[model.Call]int
	// withoutS3 holds the IDs of the instances whose calls to S3 fail.
	withoutS3 []string

	deployerPolicy  model.DeployerPolicy
	deployerDenials map[string]bool
	failingAction   string

	// sessions holds the assumed roles by access key, and edgeCache what CloudFront has cached by URL.
	sessions, edgeCache sync.Map
}

// New returns a server in front of the moto at address. It runs changed after a call that may have changed the
// cloud, before the caller has its answer.
func New(address string, cloud func() *model.Cloud, changed func() error) *Server {
	return &Server{
		backend: &url.URL{Scheme: "http", Host: address},
		cloud:   cloud, changed: changed, seed: rand.Text(), calls: map[model.Call]int{}, deployerDenials: map[string]bool{},
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, refused := parse(r)
	if s.serveWebIdentity(w, call) {
		return
	}
	switch {
	case refused != nil || call.key == model.AdminKey:
	case call.key == model.DeployerKey:
		refused = s.authorizeDeployer(call)
	default:
		refused = s.authorize(call)
	}
	if refused == nil && call.service == "s3" {
		refused = checkBucketPolicy(s.cloud(), call)
	}
	if refused == nil {
		refused = cmp.Or(checkLimits(call), s.checkNewProvider(call))
	}
	if refused != nil {
		log.Printf("aws: %s:%s from %s: %s: %s", call.service, call.action, r.RemoteAddr, refused.code, refused.message)
		refused.write(w, call)
		return
	}
	proxy := httputil.ReverseProxy{
		Rewrite: func(out *httputil.ProxyRequest) {
			out.SetURL(s.backend)
			if call.isCBOR() {
				call.asQuery(out.Out)
			}
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode >= http.StatusBadRequest {
				return logFailure(call, response)
			}
			if call.isCBOR() {
				return asEmptyCBOR(response)
			}
			if call.changesCloud() || call.changesRights() {
				return s.changed()
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
}

var (
	// Providers ask for what they have deleted until it is not found.
	routine = regexp.MustCompile(`NotFound|NoSuch`)
	markup  = regexp.MustCompile(`(<[^>]*>|\s)+`)
)

func logFailure(call *request, response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	if call.changesCloud() || response.StatusCode != http.StatusNotFound && !routine.Match(body) {
		log.Printf("aws: %s:%s:%.300s", call.service, call.action, markup.ReplaceAll(body, []byte(" ")))
	}
	return err
}

func (s *Server) authorize(r *request) *refusal {
	cloud := s.cloud()
	for id, instance := range cloud.Instances {
		credentials := s.credentials(instance)
		if credentials.AccessKeyID != r.key || instance.Role == "" {
			continue
		}
		if refused := verify(r, credentials); refused != nil {
			return refused
		}
		if r.service == "s3" && s.lacksS3(id) {
			return &refusal{http.StatusServiceUnavailable, "ServiceUnavailable", "Service is unable to handle request."}
		}
		for _, resource := range r.resources() {
			for _, call := range judge(cloud, instance, r, resource) {
				s.mu.Lock()
				s.calls[call]++
				s.mu.Unlock()
				if call.Denied {
					return deny(deniedCode(r), "User: arn:aws:sts::%s:assumed-role/%s/%s is not authorized to perform: %s on resource: %s",
						model.Account, instance.Role, id, call.Action, call.Resource)
				}
			}
		}
		return nil
	}
	return s.authorizeSession(cloud, r)
}

// FailS3 makes S3 answer these instances, and no others, as it does in an outage.
func (s *Server) FailS3(ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.withoutS3 = ids
}

func (s *Server) lacksS3(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.withoutS3, id)
}

func deniedCode(r *request) string {
	switch {
	case r.isJSON():
		return "AccessDeniedException"
	case r.service == "ec2":
		return "UnauthorizedOperation"
	}
	return "AccessDenied"
}

// Calls returns what roles have asked for, in order of role, action and resource.
func (s *Server) Calls() (calls []model.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for call, count := range s.calls {
		call.Count = count
		calls = append(calls, call)
	}
	slices.SortFunc(calls, func(a, b model.Call) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Action, b.Action), cmp.Compare(a.Resource, b.Resource))
	})
	return calls
}
