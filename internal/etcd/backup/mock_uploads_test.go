package backup

import (
	"bufio"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"os"
	"strconv"
)

type mockPart struct{ path, checksum string }

func (m *mockS3) write(w http.ResponseWriter, r *http.Request, operation, key string) {
	id := r.URL.Query().Get("uploadId")
	switch operation {
	case "begin":
		id = fmt.Sprint(m.operations["begin"])
		m.uploads[id] = map[int]mockPart{}
		_, _ = fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", id)
	case "abort":
		delete(m.uploads, id)
		w.WriteHeader(http.StatusNoContent)
	case "put":
		if part, ok := m.receive(w, r); ok {
			m.create(w, r, key, part.path)
		}
	case "part":
		if part, ok := m.receive(w, r); ok && m.uploads[id] != nil {
			number, _ := strconv.Atoi(r.URL.Query().Get("partNumber"))
			m.uploads[id][number] = part
		}
	case "complete":
		if path, ok := m.join(r.Body, m.uploads[id]); !ok {
			fail(w, http.StatusBadRequest, "InvalidPart")
		} else if m.create(w, r, key, path) {
			delete(m.uploads, id)
			_, _ = fmt.Fprint(w, "<CompleteMultipartUploadResult/>")
		}
	}
}

// receive stores a body, and verifies the CRC32 that comes in a header or, with the aws-chunked encoding, after it.
func (m *mockS3) receive(w http.ResponseWriter, r *http.Request) (mockPart, bool) {
	const header = "X-Amz-Checksum-Crc32"
	raw, sum := bufio.NewReader(r.Body), crc32.NewIEEE()
	body, claimed := io.Reader(raw), r.Header.Get(header)
	chunked := r.Header.Get("Content-Encoding") == "aws-chunked"
	if chunked {
		body = httputil.NewChunkedReader(raw)
	}
	path, err := m.spool(io.TeeReader(body, sum))
	if chunked {
		trailer, _ := textproto.NewReader(raw).ReadMIMEHeader()
		claimed = trailer.Get(header)
	}
	switch {
	case err != nil:
		fail(w, http.StatusBadRequest, "IncompleteBody")
	case claimed == "" && m.objectLock:
		fail(w, http.StatusBadRequest, "InvalidRequest")
	case claimed != "" && claimed != base64.StdEncoding.EncodeToString(sum.Sum(nil)):
		fail(w, http.StatusBadRequest, "BadDigest")
	default:
		w.Header().Set("ETag", `"etag"`)
		w.Header().Set(header, claimed)
		return mockPart{path, claimed}, true
	}
	return mockPart{}, false
}

// join requires each part's checksum in the request, and 5 MiB in every part but the last.
func (m *mockS3) join(request io.Reader, parts map[int]mockPart) (string, bool) {
	var listed struct {
		Part []struct {
			PartNumber    int
			ChecksumCRC32 string
		}
	}
	if xml.NewDecoder(request).Decode(&listed) != nil {
		return "", false
	}
	var contents []io.Reader
	for i, named := range listed.Part {
		part := parts[named.PartNumber]
		file, size, err := openSized(part.path)
		if err != nil {
			return "", false
		}
		defer func() { _, _ = file.Close(), os.Remove(part.path) }()
		if named.ChecksumCRC32 != part.checksum || size < 5<<20 && i < len(listed.Part)-1 {
			return "", false
		}
		contents = append(contents, file)
	}
	path, err := m.spool(io.MultiReader(contents...))
	return path, err == nil
}

func (m *mockS3) create(w http.ResponseWriter, r *http.Request, key, path string) bool {
	if _, exists := m.objects[key]; exists && r.Header.Get("If-None-Match") == "*" {
		fail(w, http.StatusPreconditionFailed, "PreconditionFailed")
		return false
	}
	m.objects[key] = mockObject{path, m.now}
	if m.stored != nil {
		m.stored(path)
	}
	return true
}
