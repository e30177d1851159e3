package labtest_test

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetier/pulumi-kubetier/tests/lab/control"
	"github.com/kubetier/pulumi-kubetier/tests/lab/labtest"
)

func TestBuckets(t *testing.T) {
	t.Parallel()
	labtest.Run(t, func(t *testing.T, _ *labtest.Lab) {
		for name, test := range map[string]func(bucket){
			"suspended-versioning": suspendedVersioning, "wrong-region": wrongRegion, "object-lock": objectLock,
			"checksums": checksums, "key-of-another-region": keyOfAnotherRegion, "large-object": largeObject,
		} {
			t.Run(name, func(t *testing.T) {
				b := bucket{t: t, name: name, signedFor: region}
				b.expect("200", "PUT", "", "<CreateBucketConfiguration><LocationConstraint>"+region+"</LocationConstraint></CreateBucketConfiguration>")
				test(b)
			})
		}
	})
}

type bucket struct {
	t               *testing.T
	name, signedFor string
}

// expect makes a call and checks its outcome, which is the status and then the error's code if there is one.
func (b bucket) expect(want, method, path, body string, headers ...string) (string, http.Header) {
	b.t.Helper()
	response, err := control.Request{
		Region: b.signedFor, Service: "s3", Method: method, Path: "/" + b.name + path, Headers: headers, Body: strings.NewReader(body),
	}.Send(b.t.Context())
	if err != nil {
		b.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	got := fmt.Sprint(response.StatusCode)
	if response.StatusCode >= http.StatusMultipleChoices {
		got = strings.Join(append([]string{got}, elements("Code", string(answer))...), " ")
	}
	if err != nil || got != want {
		b.t.Fatalf("%s %s: got %s, %v; want %s: %.300s", method, path, got, err, want, answer)
	}
	return string(answer), response.Header
}

func elements(name, document string) (values []string) {
	for _, match := range regexp.MustCompile("<"+name+">([^<]+)<").FindAllStringSubmatch(document, -1) {
		values = append(values, match[1])
	}
	return values
}

func (b bucket) setVersioning(status string) {
	b.expect("200", "PUT", "?versioning", "<VersioningConfiguration><Status>"+status+"</Status></VersioningConfiguration>")
}

// begin starts a multipart upload, and returns its path.
func (b bucket) begin(key string) string {
	answer, _ := b.expect("200", "POST", key+"?uploads", "")
	return key + "?uploadId=" + elements("UploadId", answer)[0]
}

func crc(content string) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(content))))
}

func crcHeaders(content string) []string {
	return []string{"X-Amz-Sdk-Checksum-Algorithm", "CRC32", "X-Amz-Checksum-Crc32", crc(content)}
}

// Destroying a stack suspends a bucket's versioning, and then deletes each version and delete marker by its ID.
func suspendedVersioning(b bucket) {
	b.setVersioning("Enabled")
	b.expect("200", "PUT", "/hidden", "first")
	b.expect("204", "DELETE", "/hidden", "")
	b.expect("200", "PUT", "/shown", "second")
	b.setVersioning("Suspended")
	versions := func() []string {
		answer, _ := b.expect("200", "GET", "?versions&prefix=hidden", "")
		return elements("VersionId", answer)
	}
	for left := 2; left > 0; left-- {
		ids := versions()
		if len(ids) != left {
			b.t.Fatalf("the versions are %q, want %d", ids, left)
		}
		b.expect("200", "POST", "?delete", "<Delete><Object><Key>hidden</Key><VersionId>"+ids[0]+"</VersionId></Object></Delete>")
	}

	// Without an ID, a delete still only hides what was stored while versioning was on.
	b.expect("204", "DELETE", "/shown", "")
	b.expect("404 NoSuchKey", "GET", "/shown", "")
	b.expect("409 BucketNotEmpty", "DELETE", "", "")
	answer, _ := b.expect("200", "GET", "?versions", "")
	for _, id := range elements("VersionId", answer) {
		b.expect("204", "DELETE", "/shown?versionId="+id, "")
	}
	b.expect("204", "DELETE", "", "")
}

func wrongRegion(b bucket) {
	b.signedFor = "us-west-2"
	for _, call := range [][3]string{{"301 PermanentRedirect", "GET", "?list-type=2"}, {"301 PermanentRedirect", "PUT", "/key"}, {"301", "HEAD", ""}} {
		if _, headers := b.expect(call[0], call[1], call[2], ""); headers.Get("X-Amz-Bucket-Region") != region {
			b.t.Errorf("%q does not name the region: %v", call, headers)
		}
	}
	b.expect("200", "GET", "?location", "")
}

func objectLock(b bucket) {
	b.setVersioning("Enabled")
	b.expect("200", "PUT", "?object-lock", "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>"+
		"<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>1</Days></DefaultRetention></Rule></ObjectLockConfiguration>")
	b.expect("400 InvalidRequest", "PUT", "/whole", "data")
	_, whole := b.expect("200", "PUT", "/whole", "data", crcHeaders("data")...)
	b.expect("403 AccessDenied", "DELETE", "/whole?versionId="+whole.Get("X-Amz-Version-Id"), "")
	b.expect("204", "DELETE", "/whole", "")

	upload := b.begin("/parts")
	b.expect("400 InvalidRequest", "PUT", upload+"&partNumber=1", "data")
	_, part := b.expect("200", "PUT", upload+"&partNumber=1", "data", crcHeaders("data")...)
	_, parts := b.expect("200", "POST", upload, "<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>"+part.Get("ETag")+"</ETag></Part></CompleteMultipartUpload>")
	b.expect("403 AccessDenied", "DELETE", "/parts?versionId="+parts.Get("X-Amz-Version-Id"), "")
}

func checksums(b bucket) {
	b.expect("400 BadDigest", "PUT", "/key", "data", crcHeaders("other")...)
	b.expect("400 BadDigest", "PUT", b.begin("/key")+"&partNumber=1", "data", crcHeaders("other")...)

	// Over HTTPS, the SDKs send the checksum after the body.
	chunked := func(want, sum string) {
		b.expect(want, "PUT", "/key", "4\r\ndata\r\n0\r\nx-amz-checksum-crc32:"+sum+"\r\n\r\n", "Content-Encoding", "aws-chunked",
			"X-Amz-Content-Sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER", "X-Amz-Decoded-Content-Length", "4", "X-Amz-Trailer", "x-amz-checksum-crc32")
	}
	chunked("400 BadDigest", crc("other"))
	chunked("200", crc("data"))
	if got, _ := b.expect("200", "GET", "/key", ""); got != "data" {
		b.t.Errorf("got %q, want the body without its framing", got)
	}
}

func keyOfAnotherRegion(b bucket) {
	encrypt := func(keyRegion string) {
		b.expect("200", "PUT", "?encryption", "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>aws:kms</SSEAlgorithm>"+
			"<KMSMasterKeyID>arn:aws:kms:"+keyRegion+":123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab</KMSMasterKeyID>"+
			"</ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>")
	}
	encrypt("us-west-2")
	b.expect("400 KMS.NotFoundException", "PUT", "/key", "data")
	b.expect("400 KMS.NotFoundException", "POST", "/key?uploads", "")
	encrypt(region)
	b.expect("200", "PUT", "/key", "data")
}

// An object of over 16 MiB is kept in a file, and served from there.
func largeObject(b bucket) {
	upload, whole, parts := b.begin("/key"), "", ""
	for number := 1; number <= 4; number++ {
		content := strings.Repeat(fmt.Sprint(number), 5<<20)
		_, headers := b.expect("200", "PUT", fmt.Sprint(upload, "&partNumber=", number), content)
		whole += content
		parts += fmt.Sprintf("<Part><PartNumber>%d</PartNumber><ETag>%s</ETag></Part>", number, headers.Get("ETag"))
	}
	b.expect("200", "POST", upload, "<CompleteMultipartUpload>"+parts+"</CompleteMultipartUpload>")
	if got, headers := b.expect("200", "GET", "/key", ""); got != whole || headers.Get("Content-Length") != fmt.Sprint(len(whole)) {
		b.t.Errorf("got %d bytes that differ from the %d sent, or a wrong length: %v", len(got), len(whole), headers)
	}
	if got, _ := b.expect("206", "GET", "/key", "", "Range", fmt.Sprintf("bytes=%d-%d", 5<<20-2, 5<<20+1)); got != "1122" {
		b.t.Errorf("the range holds %q", got)
	}
	b.expect("200", "GET", "?versions", "")
	b.expect("200", "PUT", "/copy", "", "X-Amz-Copy-Source", b.name+"/key")
	if got, _ := b.expect("200", "GET", "/copy", ""); got != whole {
		b.t.Error("the copy differs")
	}
}
