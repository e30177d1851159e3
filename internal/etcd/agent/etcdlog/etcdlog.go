//go:build linux

// Package etcdlog finds the reason why etcd ended in what it printed.
package etcdlog

import (
	"encoding/json"
	"slices"
	"strings"
)

// Launching is printed before each run of etcd's unit, so that the journal can be split into runs.
const Launching = "kubetier: launching etcd"

// CannotLaunch begins the line that says why a run ended before etcd was reached.
const CannotLaunch = "kubetier: cannot launch etcd"

// fatalStarts begin the lines that Go's runtime, etcd's flag parser and the launcher print before they exit.
var fatalStarts = []string{"panic:", "fatal error:", "flag provided", "invalid value", "invalid boolean", CannotLaunch}

// fatalWarnings are the messages that etcd logs as warnings, although it exits after them. Its other warnings are
// harmless, and come in the same places.
var fatalWarnings = []string{"failed to verify flags", "failed to start", "server error"}

// LastComplaint returns the Complaint of the last run in a journal that has ended.
func LastComplaint(journal string, running bool) string {
	runs := strings.Split(journal, Launching+"\n")
	if running {
		runs = runs[:len(runs)-1]
	}
	if len(runs) == 0 {
		return ""
	}
	return Complaint(runs[len(runs)-1])
}

// Complaint returns the reason why one run of etcd ended, or "" if it printed none.
func Complaint(output string) string {
	var lastError, exit string
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		var entry struct{ Level, Msg, Error string }
		if json.Unmarshal([]byte(line), &entry) != nil {
			if slices.ContainsFunc(fatalStarts, func(start string) bool { return strings.HasPrefix(line, start) }) {
				return shorten(line)
			}
			// systemd's account is all that there is of a run that was killed.
			if _, how, ok := strings.Cut(line, "Main process exited, "); ok && exit == "" {
				exit = "etcd ended with " + how
			}
			continue
		}
		text := strings.TrimSuffix(entry.Msg+": "+entry.Error, ": ")
		if entry.Level == "fatal" || entry.Level == "panic" || entry.Level == "warn" && slices.Contains(fatalWarnings, entry.Msg) {
			return shorten(text)
		}
		// An error is the cause only if etcd did nothing after it.
		if lastError = ""; entry.Level == "error" {
			lastError = text
		}
	}
	if lastError != "" {
		return shorten(lastError)
	}
	return exit
}

func shorten(text string) string { return strings.ToValidUTF8(text[:min(len(text), 400)], "") }
