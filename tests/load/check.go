package load

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// The promises that a store can break.
var (
	ErrLostWrite       = errors.New("an acknowledged write is gone")
	ErrNotLinearizable = errors.New("the history is not linearizable")
	ErrBadWatch        = errors.New("the watch did not deliver each write once and in order")
)

// examples limits how many cases of one kind are printed.
const examples = 5

// Check returns an error for each kind of promise that the history breaks.
func (h History) Check() error {
	byKey := map[string][]Op{}
	for _, op := range h.Ops {
		byKey[op.Key] = append(byKey[op.Key], op)
	}
	var lost, disordered []string
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		ops, final := byKey[key], h.Final[key]
		if last, ok := lastAcknowledged(ops); ok && !survives(last, ops, final) {
			lost = append(lost, fmt.Sprintf("%s=%s at revision %d, but the store has %q", key, last.Value, last.Revision, final))
		} else if !linearizable(ops, final) {
			disordered = append(disordered, describe(key, ops, final))
		}
	}
	return errors.Join(broken(ErrLostWrite, lost), broken(ErrNotLinearizable, disordered), broken(ErrBadWatch, h.watchFaults()))
}

func broken(promise error, cases []string) error {
	if len(cases) == 0 {
		return nil
	}
	return fmt.Errorf("%w (%d cases):\n\t%s", promise, len(cases), strings.Join(cases[:min(len(cases), examples)], "\n\t"))
}

func lastAcknowledged(ops []Op) (last Op, found bool) {
	for _, op := range ops {
		if op.Write && op.Err == nil && (!found || op.Revision > last.Revision) {
			last, found = op, true
		}
	}
	return last, found
}

// survives reports whether a key's final value is its last acknowledged write, or a failed one that may have come later.
func survives(last Op, ops []Op, final string) bool {
	return final == last.Value ||
		slices.ContainsFunc(ops, func(op Op) bool { return op.Write && op.Err != nil && op.Value == final })
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(Op)
		return op.Write || op.Value == state, op.Value
	},
}

// linearizable checks the operations on one key, followed by a read of its final value.
func linearizable(ops []Op, final string) bool {
	const end = math.MaxInt64
	history := []porcupine.Operation{{Input: Op{Value: final}, Call: end - 1, Return: end}}
	for _, op := range ops {
		switch {
		case op.Err == nil:
			history = append(history, porcupine.Operation{Input: op, Call: int64(op.Call), Return: int64(op.Return)})
		case op.Write:
			// A failed write never returns: it may take effect at any later time, or after the end, which is never.
			history = append(history, porcupine.Operation{Input: op, Call: int64(op.Call), Return: end})
		}
	}
	return porcupine.CheckOperations(register, history)
}

func describe(key string, ops []Op, final string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s, which ends as %q:", key, final)
	for _, op := range ops {
		verb := "read"
		if op.Write {
			verb = "write"
		}
		fmt.Fprintf(&b, "\n\t\t%s to %s: %s %q, error %v",
			op.Call.Round(time.Microsecond), op.Return.Round(time.Microsecond), verb, op.Value, op.Err)
	}
	return b.String()
}

func (h History) watchFaults() (faults []string) {
	type change struct{ key, value string }
	written, delivered := map[change]bool{}, map[change]int64{}
	for _, op := range h.Ops {
		if op.Write {
			written[change{op.Key, op.Value}] = true
		}
	}
	var previous int64
	for _, e := range h.Events {
		c := change{e.Key, e.Value}
		switch {
		case e.Revision <= previous:
			faults = append(faults, fmt.Sprintf("revision %d came after %d", e.Revision, previous))
		case delivered[c] != 0:
			faults = append(faults, fmt.Sprintf("%s=%s came at revisions %d and %d", e.Key, e.Value, delivered[c], e.Revision))
		case !written[c] && e.Key != endKey:
			faults = append(faults, fmt.Sprintf("nobody wrote %s=%q", e.Key, e.Value))
		}
		previous, delivered[c] = e.Revision, e.Revision
	}
	for _, op := range h.Ops {
		if !op.Write {
			continue
		}
		at := delivered[change{op.Key, op.Value}]
		// A failed write has no known revision, so any expired span may have held it.
		missedAcknowledged := op.Err == nil && at != op.Revision && (at != 0 || !h.expired(op.Revision))
		missedFailed := op.Err != nil && at == 0 && h.Final[op.Key] == op.Value && len(h.Expired) == 0
		if missedAcknowledged || missedFailed {
			faults = append(faults, fmt.Sprintf("no event for %s=%s at revision %d", op.Key, op.Value, op.Revision))
		}
	}
	return faults
}

func (h History) expired(revision int64) bool {
	return slices.ContainsFunc(h.Expired, func(s Span) bool { return s.After < revision && revision <= s.Through })
}
