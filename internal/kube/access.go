package kube

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// Access is all that a client needs to reach an API. The certificates and the key are PEM.
type Access struct {
	Server string `json:"server"`
	CA     string `json:"ca"`
	Cert   string `json:"cert"`
	Key    string `json:"key"`
}

// TLS returns the settings for a mutual TLS connection.
func (a Access) TLS() (*tls.Config, error) {
	pair, err := tls.X509KeyPair([]byte(a.Cert), []byte(a.Key))
	if err != nil {
		return nil, fmt.Errorf("reading the client certificate: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(a.CA)) {
		return nil, errors.New("the CA is not a PEM certificate")
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// Client returns a client for the server.
func (a Access) Client() (*Client, error) {
	config, err := a.TLS()
	if err != nil {
		return nil, err
	}
	return New(a.Server, config), nil
}
