package delta

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/catalog"
)

// Writer writes deltas, one after another. It keeps its buffers between them.
type Writer struct {
	packer  *zstd.Encoder
	out     *bufio.Writer
	sum     hash.Hash
	payload []byte
	delta   catalog.Delta
}

// NewWriter returns a Writer on which Begin must be called first.
func NewWriter() *Writer {
	// The options are valid.
	packer, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowSize))
	return &Writer{packer: packer, out: bufio.NewWriter(nil), sum: sha256.New()}
}

// Begin starts a delta whose first record is the Revision first.
func (w *Writer) Begin(out io.Writer, history catalog.History, first int64) {
	w.delta = catalog.Delta{History: history, First: first}
	w.sum.Reset()
	w.out.Reset(io.MultiWriter(out, w.sum))
	_, _ = w.out.Write(header(w.delta)) // It fits into the buffer.
	w.packer.Reset(w.out)
}

func header(d catalog.Delta) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append([]byte(magic), version), uint64(d.History)), uint64(d.First))
}

// Write adds a record.
func (w *Writer) Write(record Record) (err error) {
	payload := w.payload[:0]
	switch record.Kind {
	case Revision:
		w.delta.Last, w.delta.Until = record.Revision, record.Written.By
		payload = appendNumbers(payload, record.Revision, int64(record.Written.After), int64(record.Written.By))
	case Put, Delete:
		if payload, err = record.KV.Marshal(); err != nil {
			return err
		}
	case Grant, Census:
		for _, lease := range record.Leases {
			payload = appendNumbers(payload, lease.ID, lease.TTL)
		}
	}
	w.payload = payload
	if _, err := w.packer.Write(binary.BigEndian.AppendUint32([]byte{byte(record.Kind)}, uint32(len(payload)))); err != nil {
		return err
	}
	_, err = w.packer.Write(payload)
	return err
}

func appendNumbers(to []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		to = binary.BigEndian.AppendUint64(to, uint64(n))
	}
	return to
}

// End completes the delta, and returns what its name must say.
func (w *Writer) End() (catalog.Delta, error) {
	if err := w.packer.Close(); err != nil {
		return catalog.Delta{}, err
	}
	// A bufio.Writer keeps its first error for Flush.
	_, _ = w.out.Write(appendNumbers(nil, w.delta.Last))
	summed := w.out.Flush()
	_, _ = w.out.Write(w.sum.Sum(nil))
	return w.delta, errors.Join(summed, w.out.Flush())
}
