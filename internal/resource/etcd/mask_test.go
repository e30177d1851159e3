package etcd

import (
	"fmt"
	"testing"
)

// lastMessage is a reconcile.Reporter.
type lastMessage string

func (l *lastMessage) Status(text string)              { *l = lastMessage(text) }
func (l *lastMessage) Warn(format string, args ...any) { l.Status(fmt.Sprintf(format, args...)) }

func TestMessagesHideASecretRestoreFrom(t *testing.T) {
	for _, test := range []struct{ value, message, want string }{
		{"s3://hush/old/a.db #2", `"s3://hush/old/a.db #2" cannot be used: no key old/a.db in hush`, "[secret] cannot be used: no key [secret][secret] in [secret]"},
		{"s3://hush/old/latest", "s3://hush/old/ cannot be listed", "s3://[secret] cannot be listed"},
		{"r4711", "restoring from revision 4711", "restoring from [secret]"},
		{"2026-03-01T15:30:00+01:00", "restoring from 2026-03-01T14:30:00Z", "restoring from [secret]"},
		{"last-write", `"last-write" failed at /var; use last-write #2`, "[secret] failed at /var; use last-write #2"},
	} {
		var status, warning lastMessage
		maskedReporter{&status, sourceMask(test.value)}.Status(test.message)
		maskedReporter{&warning, sourceMask(test.value)}.Warn("%s", test.message)
		if string(status) != test.want || string(warning) != test.want {
			t.Errorf("%s: got the status %q and the warning %q, want %q", test.value, status, warning, test.want)
		}
	}
}

func TestMessagesShowAPlainRestoreFrom(t *testing.T) {
	const message = "restoring from a.db"
	if got := restoreMask(&membershipCall{In: MembershipInputs{RestoreFrom: "a.db"}}).Replace(message); got != message {
		t.Errorf("got %q", got)
	}
}
