package delta

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// maxRecord is far above the largest request that etcd can sensibly be set to accept.
const maxRecord = 256 << 20

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

// Verify checks a delta's checksum, and that it is the delta that its name claims.
func Verify(file *io.SectionReader, want catalog.Delta) error {
	size := file.Size()
	if size < int64(headerSize+trailerSize) {
		return corrupt("it has only %d bytes", size)
	}
	head, tail, sum := make([]byte, headerSize), make([]byte, trailerSize), sha256.New()
	_, badHead := file.ReadAt(head, 0)
	_, badTail := file.ReadAt(tail, size-trailerSize)
	_, badBody := io.Copy(sum, io.NewSectionReader(file, 0, size-sha256.Size))
	switch err := errors.Join(badHead, badTail, badBody); {
	case err != nil:
		return err
	case !bytes.Equal(sum.Sum(nil), tail[8:]):
		return corrupt("its checksum does not match")
	case bytes.HasPrefix(head, []byte(magic)) && head[len(magic)] > version:
		return fmt.Errorf("the delta has version %d of the format, and this agent reads version %d; upgrade kubetier", head[len(magic)], version)
	case !bytes.Equal(head, header(want)) || number(tail) != want.Last:
		return corrupt("it holds other revisions than its name says")
	}
	return nil
}

// Reader reads deltas, one after another. It keeps its buffers between them, and holds one record at a time.
type Reader struct {
	unpacker *zstd.Decoder
	payload  bytes.Buffer
}

// NewReader returns a Reader, which needs no closing.
func NewReader() *Reader {
	// The options are valid, and with a concurrency of one no goroutine is started.
	unpacker, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(windowSize))
	return &Reader{unpacker: unpacker}
}

// Read visits the records of a delta that has passed Verify, and stops at the first error of visit. It checks that the
// revisions follow each other from the first to the last, and that each has an event.
func (r *Reader) Read(file *io.SectionReader, want catalog.Delta, visit func(Record) error) error {
	if err := r.unpacker.Reset(io.NewSectionReader(file, int64(headerSize), file.Size()-int64(headerSize+trailerSize))); err != nil {
		return err
	}
	revision, events := want.First-1, 1
	for {
		record, err := r.next()
		switch begun := revision >= want.First; {
		case errors.Is(err, io.EOF) && revision == want.Last && events > 0:
			return nil
		case errors.Is(err, io.EOF):
			return corrupt("it ends early, at revision %d", revision)
		case err != nil:
			return corrupt("after revision %d: %v", revision, err)
		case record.Kind == Revision && (record.Revision != revision+1 || record.Revision > want.Last || events == 0):
			return corrupt("revision %d follows revision %d, which has %d events", record.Revision, revision, events)
		case record.Kind == Revision:
			revision, events = record.Revision, 0
		case !begun, record.Kind == Put && record.KV.ModRevision != revision, record.Kind == Census && revision != want.Last:
			return corrupt("a record is out of place after revision %d", revision)
		case record.Kind == Put || record.Kind == Delete:
			events++
		}
		if err := visit(record); err != nil {
			return err
		}
	}
}

// next returns io.EOF only between two records.
func (r *Reader) next() (record Record, err error) {
	var head [5]byte
	if _, err := io.ReadFull(r.unpacker, head[:]); err != nil {
		return record, err
	}
	record.Kind = Kind(head[0])
	size := int64(binary.BigEndian.Uint32(head[1:]))
	if size > maxRecord {
		return record, fmt.Errorf("a record claims to have %d bytes", size)
	}
	// The buffer grows with the bytes that arrive, and not with the size that is claimed.
	r.payload.Reset()
	if _, err := io.CopyN(&r.payload, r.unpacker, size); errors.Is(err, io.EOF) {
		return record, io.ErrUnexpectedEOF
	} else if err != nil {
		return record, err
	}
	switch payload := r.payload.Bytes(); {
	case record.Kind == Revision && size == 24:
		record.Revision, record.Written = number(payload), Interval{catalog.Instant(number(payload[8:])), catalog.Instant(number(payload[16:]))}
	case record.Kind == Put || record.Kind == Delete:
		record.KV = &mvccpb.KeyValue{}
		err = record.KV.Unmarshal(payload)
	case record.Kind == Grant && size == 16, record.Kind == Census && size%16 == 0:
		for ; len(payload) > 0; payload = payload[16:] {
			record.Leases = append(record.Leases, Lease{number(payload), number(payload[8:])})
		}
	default:
		err = fmt.Errorf("a record of kind %q cannot have %d bytes", record.Kind, size)
	}
	return record, err
}

func number(encoded []byte) int64 { return int64(binary.BigEndian.Uint64(encoded)) }
