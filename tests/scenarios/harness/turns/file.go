package turns

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"syscall"
)

// update edits the queue of this process's `go test` while it holds the lock on the file. The file has a queue for each
// go command, by process ID. Whatever belongs to a process that has ended is dropped, so a crash holds no turn.
func update(edit func(*queue)) (err error) {
	path := filepath.Join(os.TempDir(), fmt.Sprintf("kubetier-turns-%d.json", os.Getuid()))
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	queues := map[int]*queue{}
	if err := json.NewDecoder(file).Decode(&queues); err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s: %w", path, err)
	}

	maps.DeleteFunc(queues, func(pid int, _ *queue) bool { return hasEnded(pid) })
	command := os.Getppid()
	if queues[command] == nil {
		queues[command] = &queue{}
	}
	queues[command].removeIf(func(s scenario) bool { return hasEnded(s.PID) })
	edit(queues[command])

	text, err := json.Marshal(queues)
	if err != nil {
		return err
	}
	// The decoder reads only the first value, so the file stays valid if this process is killed before it truncates.
	if _, err := file.WriteAt(text, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(text)))
}

func hasEnded(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
