// Package retry waits for conditions, with jitter and a deadline.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// NotYet is an error that says "try again": the text names what is being waited for.
type NotYet struct {
	error
	status string
}

// Unwrap returns the cause.
func (n NotYet) Unwrap() error { return n.error }

// Waiting returns a NotYet. The text follows "waiting for".
func Waiting(format string, args ...any) error { return After("", format, args...) }

// After is Waiting for a try that did something: the status line shows what was done.
func After(done, format string, args ...any) error { return NotYet{fmt.Errorf(format, args...), done} }

// ErrDeadline is wrapped by the error of a wait that ran out of time.
var ErrDeadline = errors.New("gave up")

// Policy says how long to wait and how often to look.
type Policy struct {
	// Deadline bounds one wait.
	Deadline time.Duration
	// Spread is the longest pause between two tries; each pause is random, from half of it up.
	Spread time.Duration
	// Status, if set, is told what is being waited for whenever that changes.
	Status func(string)
}

// Until calls try until it returns something other than a NotYet, or the deadline passes.
// The deadline does not cut a running try short, so each try bounds its own calls.
func (p Policy) Until(ctx context.Context, try func() error) error {
	start := time.Now()
	var shown string
	for {
		err := try()
		var notYet NotYet
		if !errors.As(err, &notYet) {
			return err
		}
		if time.Since(start) >= p.Deadline {
			// %v, so that an outer wait does not mistake this for one more "not yet".
			return fmt.Errorf("%w after %s waiting for %v", ErrDeadline, p.Deadline, err)
		}
		if text := cmp.Or(notYet.status, "waiting for "+err.Error()); text != shown && p.Status != nil {
			p.Status(text)
			shown = text
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting for %v", ctx.Err(), err)
		case <-time.After(p.Spread/2 + rand.N(p.Spread/2+1)):
		}
	}
}
