package kubetiertest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/events"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/diag/colors"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
)

// Result is what an operation did, or for a preview, would do.
type Result struct {
	// Changes lists the steps that create, update, replace or delete a resource, in the order that they began.
	Changes []Step
	// Done lists those of them that have succeeded, in the order that they ended.
	Done []Step
	// Messages lists status lines, warnings and errors.
	Messages []Message
	// Duration is set once the operation has ended.
	Duration time.Duration
}

// Step is one change to one resource.
type Step struct {
	Op  apitype.OpType
	URN resource.URN
	// Diffs names the properties that differ.
	Diffs []string
}

// Type is the resource's type, such as aws:ec2/instance:Instance.
func (s Step) Type() string { return string(s.URN.Type()) }

// Name is the resource's name.
func (s Step) Name() string { return s.URN.Name() }

func (s Step) String() string {
	text := fmt.Sprintf("%s %s %s", s.Op, s.Type(), s.Name())
	if len(s.Diffs) > 0 {
		text += fmt.Sprint(" ", s.Diffs)
	}
	return text
}

// Message is a line of text from Pulumi, a provider or the program.
type Message struct {
	// Severity is status, info, warning or error.
	Severity string
	// URN is empty for a message about no resource.
	URN  resource.URN
	Text string
}

func (m Message) String() string {
	if m.URN.IsValid() {
		return fmt.Sprintf("%s: %s: %s", m.Severity, m.URN.Name(), m.Text)
	}
	return m.Severity + ": " + m.Text
}

// Of returns the changes to resources of one type.
func (r Result) Of(resourceType string) []Step {
	return slices.DeleteFunc(slices.Clone(r.Changes), func(s Step) bool { return s.Type() != resourceType })
}

// Said reports whether a message holds the text.
func (r Result) Said(text string) bool {
	return slices.ContainsFunc(r.Messages, func(m Message) bool { return strings.Contains(m.Text, text) })
}

// add records an event, and reports whether it was of interest.
func (r *Result) add(event events.EngineEvent) bool {
	switch {
	case event.ResourcePreEvent != nil:
		return addStep(&r.Changes, event.ResourcePreEvent.Metadata)
	case event.ResOutputsEvent != nil:
		return addStep(&r.Done, event.ResOutputsEvent.Metadata)
	case event.DiagnosticEvent != nil && event.DiagnosticEvent.Severity != "debug":
		d := event.DiagnosticEvent
		message := Message{
			Severity: strings.TrimSuffix(d.Severity, "#err"),
			URN:      resource.URN(d.URN),
			Text:     strings.TrimSpace(colors.Never.Colorize(d.Message)),
		}
		if d.Ephemeral {
			message.Severity = "status"
		}
		if message.Text != "" {
			r.Messages = append(r.Messages, message)
			return true
		}
	}
	return false
}

func addStep(steps *[]Step, step apitype.StepEventMetadata) bool {
	switch step.Op {
	case apitype.OpSame, apitype.OpRead, apitype.OpRefresh, apitype.OpReadDiscard:
		return false
	default:
		*steps = append(*steps, Step{Op: step.Op, URN: resource.URN(step.URN), Diffs: step.Diffs})
		return true
	}
}
