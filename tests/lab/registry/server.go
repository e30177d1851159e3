package registry

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// environment is every image's. Many machines share few processors, so Go programs trade memory for them.
var environment = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/bin", "GOMAXPROCS=1", "GOGC=200"}

var pull = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs)/([^/]+)$`)

// Server is a registry that can only be pulled from.
type Server struct {
	// CA is the certificate that clients must trust, in PEM.
	CA string

	tools       string
	lacks       func(error)
	certificate tls.Certificate
}

// New returns a registry of the programs in tools. It calls lacks for each pull of an image that it does not have.
func New(tools string, lacks func(error)) (*Server, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kubetier lab registry"}, DNSNames: Hosts,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &Server{
		CA:    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		tools: tools, lacks: lacks, certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key},
	}, err
}

// Serve answers HTTPS on a listener until that fails.
func (s *Server) Serve(listener net.Listener) error {
	return http.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{s.certificate}}), s)
}

func (s *Server) blobs() string { return filepath.Join(s.tools, "images") }

// ServeHTTP implements the pulls of the OCI distribution specification.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	match := pull.FindStringSubmatch(r.URL.Path)
	if match == nil {
		http.NotFound(w, r)
		return
	}
	repository, kind, blob := strings.Replace(r.Host, dockerHub, "docker.io", 1)+"/"+match[1], match[2], digest.Digest(match[3])
	if blob.Validate() != nil {
		manifest, err := s.manifest(repository + ":" + match[3])
		if err != nil {
			s.lacks(err)
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		blob = manifest.Digest
	} else if _, err := os.Stat(filepath.Join(s.blobs(), blob.String())); err != nil {
		s.lacks(fmt.Errorf("the lab has no image %s@%s; its images have digests of their own, so use a tag", repository, blob))
	}
	if kind == "manifests" {
		w.Header().Set("Content-Type", ocispec.MediaTypeImageManifest)
	}
	w.Header().Set("Docker-Content-Digest", blob.String())
	http.ServeFile(w, r, filepath.Join(s.blobs(), blob.String()))
}

// manifest stores an image's blobs, and describes the one that lists the others.
func (s *Server) manifest(reference string) (ocispec.Descriptor, error) {
	found, err := find(s.tools, reference)
	if err != nil {
		return ocispec.Descriptor{}, err
	}
	manifest := ocispec.Manifest{Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ocispec.MediaTypeImageManifest}
	config := ocispec.Image{Platform: ocispec.Platform{OS: "linux", Architecture: runtime.GOARCH}, Config: found.config, RootFS: ocispec.RootFS{Type: "layers"}}
	config.Config.Env = slices.Concat(environment, config.Config.Env)
	for _, l := range found.layers {
		blob, err := l.store(s.blobs())
		if err != nil {
			return blob, fmt.Errorf("the lab cannot pack the image %s (docs/lab.md says how to install its program): %w", reference, err)
		}
		manifest.Layers, config.RootFS.DiffIDs = append(manifest.Layers, blob), append(config.RootFS.DiffIDs, blob.Digest)
	}
	asJSON := func(value any) func(io.Writer) error {
		return func(w io.Writer) error { return json.NewEncoder(w).Encode(value) }
	}
	if manifest.Config, err = storeBlob(s.blobs(), ocispec.MediaTypeImageConfig, asJSON(config)); err != nil {
		return ocispec.Descriptor{}, err
	}
	return storeBlob(s.blobs(), manifest.MediaType, asJSON(manifest))
}
