package kube

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"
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

// Kubeconfig returns a kubeconfig with one context, named user@cluster.
func (a Access) Kubeconfig(cluster, user string) (string, error) {
	encode := func(pem string) string { return base64.StdEncoding.EncodeToString([]byte(pem)) }
	context := user + "@" + cluster
	text, err := yaml.Marshal(object{
		"apiVersion": "v1", "kind": "Config", "current-context": context,
		"clusters": []object{{"name": cluster, "cluster": object{"server": a.Server, "certificate-authority-data": encode(a.CA)}}},
		"users":    []object{{"name": context, "user": object{"client-certificate-data": encode(a.Cert), "client-key-data": encode(a.Key)}}},
		"contexts": []object{{"name": context, "context": object{"cluster": cluster, "user": context}}},
	})
	return string(text), err
}
