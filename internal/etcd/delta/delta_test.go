package delta

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

var (
	named   = catalog.Delta{History: 0xabc, First: 7, Last: 8, Until: 2000}
	records = []Record{
		{Kind: Revision, Revision: 7, Written: Interval{0, 1000}},
		{Kind: Grant, Leases: []Lease{{-5, 60}}},
		{Kind: Put, KV: &mvccpb.KeyValue{Key: []byte("a"), Value: []byte("1"), CreateRevision: 3, ModRevision: 7, Version: 2, Lease: -5}},
		{Kind: Delete, KV: &mvccpb.KeyValue{Key: []byte("b")}},
		{Kind: Revision, Revision: 8, Written: Interval{1500, 2000}},
		{Kind: Delete, KV: &mvccpb.KeyValue{Key: []byte("a")}},
		{Kind: Census, Leases: []Lease{{-5, 60}, {9, 0}}},
	}
)

func write(t testing.TB, w *Writer, records []Record) ([]byte, catalog.Delta) {
	var file bytes.Buffer
	w.Begin(&file, named.History, named.First)
	for _, record := range records {
		if err := w.Write(record); err != nil {
			t.Fatal(err)
		}
	}
	written, err := w.End()
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), written
}

func read(r *Reader, content []byte, want catalog.Delta) (records []Record, err error) {
	file := io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
	if err := Verify(file, want); err != nil {
		return nil, err
	}
	err = r.Read(file, want, func(record Record) error {
		records = append(records, record)
		return nil
	})
	return records, err
}

// sealed gives content a checksum that matches.
func sealed(parts ...[]byte) []byte {
	content := slices.Concat(parts...)
	sum := sha256.Sum256(content)
	return append(content, sum[:]...)
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	w, r := NewWriter(), NewReader()
	// An abandoned delta leaves nothing behind in the writer.
	w.Begin(io.Discard, 1, 1)
	_ = w.Write(records[2])
	for range 2 {
		content, written := write(t, w, records)
		if got, err := read(r, content, written); err != nil || written != named || !reflect.DeepEqual(got, records) {
			t.Fatalf("wrote %+v, and read %+v, %v", written, got, err)
		}
	}
}

// The file is never written again: every later release must read it.
func TestVersion1IsRead(t *testing.T) {
	content, err := os.ReadFile("testdata/version1.delta")
	if got, errRead := read(NewReader(), content, named); errors.Join(err, errRead) != nil || !reflect.DeepEqual(got, records) {
		t.Fatalf("read %+v, %v, %v", got, err, errRead)
	}
}

func TestEveryFlippedByteAndEveryTruncationIsFound(t *testing.T) {
	content, _ := write(t, NewWriter(), records)
	for i := range content {
		flipped := slices.Clone(content)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, content[:i]} {
			if got, err := read(NewReader(), damaged, named); !errors.Is(err, ErrCorrupt) || got != nil {
				t.Fatalf("damage at byte %d gives %v, after %d records", i, err, len(got))
			}
		}
	}
}

func TestADeltaUnderAnotherNameIsRefused(t *testing.T) {
	content, _ := write(t, NewWriter(), records)
	for _, other := range []catalog.Delta{{History: 1, First: 7, Last: 8}, {History: 0xabc, First: 6, Last: 8}, {History: 0xabc, First: 7, Last: 9}} {
		if _, err := read(NewReader(), content, other); !errors.Is(err, ErrCorrupt) {
			t.Errorf("as %+v, it gives %v", other, err)
		}
	}
}

func TestALaterVersionIsNotCalledCorrupt(t *testing.T) {
	content, _ := write(t, NewWriter(), records)
	content[len(magic)]++
	if _, err := read(NewReader(), sealed(content[:len(content)-sha256.Size]), named); err == nil || errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "upgrade kubetier") {
		t.Errorf("got %v", err)
	}
}

func TestRecordsOutOfOrderAreRefused(t *testing.T) {
	for name, order := range map[string][]int{
		"a repeated revision": {0, 3, 0, 3, 4, 5}, "a missing revision": {4, 5}, "a revision without events": {0, 4, 5},
		"an event before any revision": {3, 0, 3, 4, 5}, "a put of another revision": {0, 3, 4, 2}, "an early census": {0, 3, 6, 4, 5}, "an empty last revision": {0, 3, 4},
	} {
		var shuffled []Record
		for _, i := range order {
			shuffled = append(shuffled, records[i])
		}
		content, _ := write(t, NewWriter(), shuffled)
		if _, err := read(NewReader(), content, named); !errors.Is(err, ErrCorrupt) {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

// FuzzRead gives each input a valid checksum, and also compresses it, so that it reaches the decoder and the records.
func FuzzRead(f *testing.F) {
	content, _ := write(f, NewWriter(), records)
	body := content[headerSize : len(content)-trailerSize]
	packer, _ := zstd.NewWriter(nil, zstd.WithWindowSize(windowSize))
	plain, err := NewReader().unpacker.DecodeAll(body, nil)
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range [][]byte{content, body, plain, []byte("P\x0f\xff\xff\xff")} {
		f.Add(seed)
	}
	w, r := NewWriter(), NewReader()
	f.Fuzz(func(t *testing.T, input []byte) {
		last := appendNumbers(nil, named.Last)
		for _, file := range [][]byte{input, sealed(header(named), input, last), sealed(header(named), packer.EncodeAll(input, nil), last)} {
			got, err := read(r, file, named)
			if err != nil {
				if !errors.Is(err, ErrCorrupt) {
					t.Errorf("the error is %v", err)
				}
				continue
			}
			again, written := write(t, w, got)
			if twice, err := read(r, again, written); err != nil || written.Last != named.Last || len(twice) != len(got) {
				t.Errorf("%d records that were accepted are written as %+v, and read as %d: %v", len(got), written, len(twice), err)
			}
		}
	})
}
