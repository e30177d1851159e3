//go:build linux

package replay

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// note describes one entry of a journal. It has a hash of the key, the lease, the entry's size and the flags.
type note []byte

const (
	hashSize = 16
	noteSize = hashSize + 8 + 4 + 1
)

// The flags of a note.
const (
	deletion byte = 1 << iota
	// compactable says that the entry is at or below the compact revision.
	compactable
	// dropped says that the compaction removes the entry, and newest that its key has no later one. mark sets both.
	dropped
	newest
)

func (n note) lease() int64       { return number(n[hashSize:]) }
func (n note) size() int          { return int(binary.BigEndian.Uint32(n[hashSize+8:])) }
func (n note) has(flag byte) bool { return n[noteSize-1]&flag != 0 }

const (
	// keysPerPass is about the most keys that mark holds in memory.
	keysPerPass = 200_000
	// leastGrowth keeps a small journal from being swept all the time.
	leastGrowth = 4 << 20
	bufferSize  = 256 << 10
)

// journal holds the entries of the key bucket in the order of their revisions, until it is known which of them stay.
// Its two files are only read and written in sequence. To delete old versions from a bbolt file instead touches pages
// all over it, which is several times slower and makes much of the file resident.
type journal struct {
	entries, notes tape
	// swept is the size after the last sweep.
	swept int64
	pause func() error
}

// tape is a file that is appended to.
type tape struct {
	file *os.File
	out  *bufio.Writer
	size int64
}

func (t *tape) create(path string) (err error) {
	t.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	t.out = bufio.NewWriterSize(io.NewOffsetWriter(t.file, 0), bufferSize)
	return err
}

func (t *tape) write(content []byte) error {
	t.size += int64(len(content))
	_, err := t.out.Write(content)
	return err
}

// rewind returns a reader of a flushed tape. What is written from now on replaces what has been read.
func (t *tape) rewind() io.Reader {
	in := bufio.NewReaderSize(io.NewSectionReader(t.file, 0, t.size), bufferSize)
	t.out.Reset(io.NewOffsetWriter(t.file, 0))
	t.size = 0
	return in
}

func (j *journal) create(folder string) error {
	return errors.Join(j.entries.create(filepath.Join(folder, "entries")), j.notes.create(filepath.Join(folder, "notes")))
}

func (j *journal) close() { _, _ = j.entries.file.Close(), j.notes.file.Close() }

func (j *journal) size() int64 { return j.entries.size + j.notes.size }

// add appends the entry that has a value at a revision.
func (j *journal) add(at, value, key []byte, lease int64, flags byte) error {
	sum := sha256.Sum256(key)
	described := binary.BigEndian.AppendUint64(sum[:hashSize], uint64(lease))
	described = append(binary.BigEndian.AppendUint32(described, uint32(len(at)+len(value))), flags)
	return errors.Join(j.notes.write(described), j.entries.write(at), j.entries.write(value))
}

// sweep removes the dropped entries once the journal has doubled, so its cost for each entry is constant.
func (j *journal) sweep() error {
	if j.size() < max(2*j.swept, j.swept+leastGrowth) {
		return nil
	}
	err := j.each(func(n note, entry []byte, _ int64) error {
		return errors.Join(j.notes.write(n), j.entries.write(entry))
	})
	j.swept = j.size()
	return errors.Join(err, j.entries.file.Truncate(j.entries.size), j.notes.file.Truncate(j.notes.size))
}

// drain visits the entries that stay, and gives their room back to the disk as it goes. It is the journal's last use.
func (j *journal) drain(visit func(n note, at, value []byte) error) error {
	var freed int64
	return j.each(func(n note, entry []byte, end int64) error {
		if end-freed >= batchBytes {
			// A file system that cannot do this only needs more room, and Room is still asked.
			_ = unix.Fallocate(int(j.entries.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, freed, end-freed)
			freed = end
		}
		entry, split := slices.Clone(entry), revisionSize
		if n.has(deletion) {
			split++
		}
		return visit(n, entry[:split], entry[split:])
	})
}

// each rewinds the journal and visits the entries that stay, each with the offset of its end. It reuses the slices.
func (j *journal) each(visit func(n note, entry []byte, end int64) error) error {
	if err := errors.Join(j.entries.out.Flush(), j.notes.out.Flush()); err != nil {
		return err
	}
	if err := j.mark(); err != nil {
		return err
	}
	entries, notes, n := j.entries.rewind(), j.notes.rewind(), make(note, noteSize)
	var entry []byte
	for end, paused := int64(0), int64(0); ; {
		if _, err := io.ReadFull(notes, n); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		entry, end = slices.Grow(entry[:0], n.size())[:n.size()], end+int64(n.size())
		_, err := io.ReadFull(entries, entry)
		if err == nil && !n.has(dropped) {
			err = visit(n, entry, end)
		}
		if err == nil && end-paused >= batchBytes {
			paused, err = end, j.pause()
		}
		if err != nil {
			return err
		}
	}
}

// mark reads the notes backwards, so that it meets the newest entry of each key first. Each pass takes a share of the keys.
func (j *journal) mark() error {
	passes := uint32(j.notes.size/noteSize/keysPerPass + 1)
	buffer := make([]byte, bufferSize/noteSize*noteSize)
	// later has the keys that were met, and says whether a later entry of the key is compactable.
	later := map[[hashSize]byte]bool{}
	for pass := range passes {
		clear(later)
		for end := j.notes.size; end > 0; end -= int64(len(buffer)) {
			start := max(0, end-int64(len(buffer)))
			chunk := buffer[:end-start]
			if _, err := j.notes.file.ReadAt(chunk, start); err != nil {
				return err
			}
			for i := len(chunk) - noteSize; i >= 0; i -= noteSize {
				if n := note(chunk[i : i+noteSize]); binary.BigEndian.Uint32(n)%passes == pass {
					n.mark(later)
				}
			}
			if _, err := j.notes.file.WriteAt(chunk, start); err != nil {
				return err
			}
		}
		if err := j.pause(); err != nil {
			return err
		}
	}
	return nil
}

// mark applies etcd's rule: of the entries up to the compact revision, only the newest of each key stays, and only if
// it is no deletion. etcd keeps a deletion at that very revision, but leaves it out of its hash.
func (n note) mark(later map[[hashSize]byte]bool) {
	hash, flags := [hashSize]byte(n), &n[noteSize-1]
	replaced, met := later[hash]
	if *flags &^= newest; !met {
		*flags |= newest
	}
	if n.has(compactable) && (replaced || n.has(deletion)) {
		*flags |= dropped
	}
	later[hash] = n.has(compactable)
}
