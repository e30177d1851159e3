// Package platform reads what an EC2 machine knows about itself.
// It mirrors Talos's internal/app/machined/pkg/runtime/v1alpha1/platform/aws.
package platform

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// EndpointVariable names the environment variable that holds the metadata service's address.
const EndpointVariable = "AWS_EC2_METADATA_SERVICE_ENDPOINT"

// Metadata describes the instance.
type Metadata struct {
	Hostname, InstanceID, InstanceType, Region, Zone string
	// Private holds the addresses on the machine's interfaces; Public those that AWS translates to them.
	Private, Public []netip.Addr
}

// ProviderID is the instance's name to a Kubernetes cloud controller.
func (m Metadata) ProviderID() string {
	return "aws:///" + m.Zone + "/" + m.InstanceID
}

// IMDS is a client of the instance metadata service, version 2.
type IMDS struct {
	endpoint string
	client   *http.Client
}

// NewIMDS has no default address: outside the lab, that would be a real machine's metadata service.
func NewIMDS(endpoint string) (*IMDS, error) {
	if u, err := url.Parse(endpoint); err != nil || u.Scheme != "http" || u.Host == "" {
		return nil, fmt.Errorf("%s is %q: set it to the lab's metadata service, as http://ADDRESS", EndpointVariable, endpoint)
	}
	client := &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	return &IMDS{endpoint: strings.TrimSuffix(endpoint, "/"), client: client}, nil
}

// Metadata reads the instance's description (metadata.go). A missing key is an empty value.
func (s *IMDS) Metadata(ctx context.Context) (Metadata, error) {
	var m Metadata
	var public string
	for key, into := range map[string]*string{
		"hostname": &m.Hostname, "instance-id": &m.InstanceID, "instance-type": &m.InstanceType,
		"placement/region": &m.Region, "placement/availability-zone": &m.Zone, "public-ipv4": &public,
	} {
		value, err := s.get(ctx, "meta-data/"+key)
		if err != nil {
			return m, err
		}
		*into = string(value)
	}
	if addr, err := netip.ParseAddr(public); err == nil {
		m.Public = []netip.Addr{addr}
	}
	var err error
	m.Private, err = interfaceAddresses()
	return m, err
}

// UserData returns the machine config, or nil if there is none. Blank user data counts as none (aws.go),
// and gzip is unpacked (controllers/config/acquire.go).
func (s *IMDS) UserData(ctx context.Context) ([]byte, error) {
	data, err := s.get(ctx, "user-data")
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	if http.DetectContentType(data) != "application/x-gzip" {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("unzipping machine config: %w", err)
	}
	return io.ReadAll(reader)
}

var errNotFound = errors.New("not found")

func (s *IMDS) get(ctx context.Context, path string) ([]byte, error) {
	token, err := s.do(ctx, http.MethodPut, "api/token", "X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "300")
	if err != nil {
		return nil, err
	}
	body, err := s.do(ctx, http.MethodGet, path, "X-Aws-Ec2-Metadata-Token", string(token))
	if errors.Is(err, errNotFound) {
		return nil, nil
	}
	return body, err
}

func (s *IMDS) do(ctx context.Context, method, path, header, value string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.endpoint+"/latest/"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(header, value)
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusOK:
		return io.ReadAll(response.Body)
	case http.StatusNotFound:
		return nil, fmt.Errorf("metadata %s: %w", path, errNotFound)
	}
	return nil, fmt.Errorf("metadata %s: %s", path, response.Status)
}

func interfaceAddresses() ([]netip.Addr, error) {
	all, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	var routed []netip.Addr
	for _, a := range all {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			routed = append(routed, prefix.Addr())
		}
	}
	return routed, nil
}
