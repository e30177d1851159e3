//go:build linux

// Package update replaces the running agent with another build. It shares the agent's folder with the stub in
// internal/etcd/boot, which starts the agent.
//
// Install stores a build as agent.new. At its next start the stub renames that to agent.trial and runs it, once. Only
// Confirm makes it the agent, so whatever ends a trial before a deployer has reached it brings the old build back.
package update

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
)

// The stub of a running machine never changes, so neither do these names.
const (
	currentFile = "agent"
	newFile     = "agent.new"
	trialFile   = "agent.trial"
	// failureFile names the build of the last trial and says how it ended. The stub writes it before the trial begins.
	failureFile = "failure"
)

// running is this process's program, whatever has become of its name.
const running = "/proc/self/exe"

var folder = sync.OnceValue(func() string {
	program, _ := os.Executable() // On Linux it fails only without /proc.
	return filepath.Dir(program)
})

func path(name string) string { return filepath.Join(folder(), name) }

// Build returns the SHA-256 of the running program, or "" if that cannot be read.
func Build() string { return runningBuild() }

var runningBuild = sync.OnceValue(func() string {
	program, err := os.Open(running)
	if err != nil {
		return ""
	}
	defer func() { _ = program.Close() }()
	sum, _ := copyAndSum(io.Discard, program)
	return sum
})

// Install stores a build for the stub to try. The caller then exits, and systemd starts the stub.
func Install(build string, program io.Reader) error {
	// A power cut during an earlier Install leaves its temporary file behind.
	leftovers, _ := filepath.Glob(path("." + newFile + "*"))
	for _, leftover := range leftovers {
		_ = os.Remove(leftover)
	}
	file, err := renameio.NewPendingFile(path(newFile), renameio.WithTempDir(folder()), renameio.WithStaticPermissions(0o755))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	sum, err := copyAndSum(file, program)
	if err != nil {
		return fmt.Errorf("storing the new agent: %w", err)
	}
	if sum != build {
		return fmt.Errorf("the new agent arrived with the SHA-256 %s instead of %s; run `pulumi up` again", sum, build)
	}
	// From here on, a Failure is that of this build.
	if err := forgetFailure(); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return syncFolder()
}

var confirming sync.Mutex

// Confirm ends the trial of the running build, if it is on trial, and makes it the machine's agent.
// The agent calls it whenever a deployer has reached it, which proves that this build can be updated in turn.
func Confirm() error {
	confirming.Lock()
	defer confirming.Unlock()
	trial, err := os.Stat(path(trialFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if self, err := os.Stat(running); err != nil || !os.SameFile(self, trial) {
		return err
	}
	// The stub ends an overdue trial by removing the file, so only one of the two can succeed.
	if err := os.Rename(path(trialFile), path(currentFile)); err != nil {
		return fmt.Errorf("keeping the new agent: %w", err)
	}
	return errors.Join(syncFolder(), forgetFailure())
}

// Failure says which build was last rolled back and why, or is empty.
func Failure() string {
	text, err := os.ReadFile(path(failureFile))
	if err != nil || strings.Contains(string(text), Build()) {
		return ""
	}
	return string(text)
}

func forgetFailure() error {
	if err := os.Remove(path(failureFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func copyAndSum(to io.Writer, from io.Reader) (string, error) {
	hash := sha256.New()
	if _, err := io.Copy(io.MultiWriter(to, hash), from); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// syncFolder makes a rename survive a power cut.
func syncFolder() error {
	directory, err := os.Open(folder())
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
