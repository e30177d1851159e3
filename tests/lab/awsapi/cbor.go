package awsapi

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/aws/smithy-go/encoding/cbor"
)

// The Go SDK calls CloudWatch in Smithy's RPC v2 CBOR protocol, which moto lacks. The lab passes such a call on in the
// query protocol. It drops the content of the answer, so it takes only PutMetricData, whose answer has none.
const protocolHeader, cborProtocol = "Smithy-Protocol", "rpc-v2-cbor"

func (r *request) isCBOR() bool { return r.Header.Get(protocolHeader) == cborProtocol }

func (r *request) parseCBOR() *refusal {
	_, r.action, _ = strings.Cut(r.URL.Path, "/operation/")
	if r.service != "monitoring" || r.action != "PutMetricData" {
		return refuse("UnknownOperationException", "The lab does not take %s in CBOR", r.action)
	}
	value, err := r.decodeCBOR()
	if err == nil {
		r.params = url.Values{"Action": {r.action}, "Version": {"2010-08-01"}}
		err = flatten(r.params, "", value)
	}
	if err != nil {
		return refuse("SerializationException", "%v", err)
	}
	return nil
}

func (r *request) decodeCBOR() (cbor.Value, error) {
	if r.Header.Get("Content-Encoding") != "gzip" {
		return cbor.Decode(r.body)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, err
	}
	return cbor.Decode(body)
}

// flatten adds a value to the form of a query call.
func flatten(form url.Values, name string, value cbor.Value) error {
	parts := map[string]cbor.Value{}
	switch value := value.(type) {
	case cbor.Map:
		parts = value
	case cbor.List:
		for i, item := range value {
			parts["member."+strconv.Itoa(i+1)] = item
		}
	case cbor.String, cbor.Uint, cbor.Float32, cbor.Float64:
		form.Set(name, fmt.Sprint(value))
	default:
		return fmt.Errorf("the lab does not take %T for %s", value, name)
	}
	for field, part := range parts {
		if err := flatten(form, strings.TrimPrefix(name+"."+field, "."), part); err != nil {
			return err
		}
	}
	return nil
}

// asQuery turns the request to moto into a query call.
func (r *request) asQuery(out *http.Request) {
	form := r.params.Encode()
	out.URL.Path, out.Body, out.ContentLength = "/", io.NopCloser(strings.NewReader(form)), int64(len(form))
	out.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range []string{protocolHeader, "Accept", "Content-Encoding", "X-Amzn-Query-Mode"} {
		out.Header.Del(header)
	}
}

// asEmptyCBOR replaces moto's answer to a call that has succeeded.
func asEmptyCBOR(response *http.Response) error {
	body := response.Body
	response.Header, response.Body, response.ContentLength = http.Header{protocolHeader: {cborProtocol}}, http.NoBody, 0
	return body.Close()
}

func (e *refusal) writeCBOR(w http.ResponseWriter) {
	w.Header().Set(protocolHeader, cborProtocol)
	w.Header().Set("Content-Type", "application/cbor")
	w.WriteHeader(e.status)
	_, _ = w.Write(cbor.Encode(cbor.Map{"__type": cbor.String(e.code), "message": cbor.String(e.message)}))
}
