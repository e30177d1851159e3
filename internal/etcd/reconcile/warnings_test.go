package reconcile

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetier/pulumi-kubetier/internal/etcd/agentapi"
)

func TestWarningsOfTheContinuousBackup(t *testing.T) {
	earlier, later := time.Unix(1e9, 0), time.Unix(2e9, 0)
	for name, test := range map[string]struct {
		streams [3]*agentapi.Stream
		drills  [3]*agentapi.Drill
		want    []string
	}{
		"no member reports":   {},
		"one member keeps up": {streams: [3]*agentapi.Stream{{Lag: 90, Behind: true}, {Lag: 1}, {Lag: 90, Behind: true}}},
		"all are behind": {
			streams: [3]*agentapi.Stream{{Lag: 95, Behind: true}, nil, {Lag: 61.5, Behind: true}},
			want:    []string{"the continuous backup has fallen behind: the writes of the last 1m1s"},
		},
		"one member has an error": {streams: [3]*agentapi.Stream{{}, {Error: "denied"}, {}}, want: []string{"b1 cannot store deltas: denied"}},
		"a later drill passed":    {drills: [3]*agentapi.Drill{{Time: earlier, Error: "old"}, {Time: later}, {Time: earlier, Error: "old"}}},
		"no drill has ended":      {drills: [3]*agentapi.Drill{{}, {Error: "overdue"}, {}}, want: []string{"overdue"}},
		"the last drill failed": {
			drills: [3]*agentapi.Drill{{Time: earlier}, {Time: later, Error: "new", Damaged: []string{"x", "y"}}, {Time: later, Error: "new", Damaged: []string{"x"}}},
			want:   []string{"the last drill failed, so the backups may not restore: new", "holds damaged deltas: x, y. "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onThreeMembers(t, func(t *testing.T, f *fake, state State) {
				for i, m := range f.machines {
					m.stream, m.drill = test.streams[i], test.drills[i]
				}
				if _, needsApply := f.tier("a1", "b1", "c1").Inspect(t.Context(), state); needsApply || !slices.EqualFunc(f.warnings, test.want, strings.Contains) {
					t.Errorf("needsApply is %t, and the warnings are %q; want %q", needsApply, f.warnings, test.want)
				}
			})
		})
	}
}
