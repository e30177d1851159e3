package control

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/kubetier/pulumi-kubetier/tests/lab/model"
)

// Query is a call to an AWS service that speaks the query protocol: ec2, autoscaling, elasticloadbalancing or iam.
type Query struct {
	Region, Service, Action string
	Params                  map[string]string
}

var versions = map[string]string{"ec2": "2016-11-15", "elasticloadbalancing": "2015-12-01", "iam": "2010-05-08", "autoscaling": "2011-01-01"}

// Do makes the call as the deployer, from inside a lab, and returns the XML answer.
func (q Query) Do() (string, error) {
	form := url.Values{"Action": {q.Action}, "Version": {versions[q.Service]}}
	for name, value := range q.Params {
		form.Set(name, value)
	}
	request, err := http.NewRequest(http.MethodPost, model.URL(model.APIIP)+"/", strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Authorization", fmt.Sprintf(
		"AWS4-HMAC-SHA256 Credential=%s/20200101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", model.DeployerKey, q.Region, q.Service))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", q.Action, body)
	}
	return string(body), err
}
