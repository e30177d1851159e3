package turns

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

func wantRunning(t *testing.T, q *queue, want ...string) {
	t.Helper()
	var got []string
	for _, s := range q.Running {
		got = append(got, s.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q run, want %q", got, want)
	}
}

func TestLongestStartFirstAndHalfAreHeavy(t *testing.T) {
	var q queue
	for _, name := range []string{"TestUnlisted", light[1], heavy[3], heavy[2], heavy[1], light[0], heavy[0]} {
		q.add(scenario{Name: name})
	}
	q.admit(4)
	wantRunning(t, &q, heavy[0], heavy[1], light[0], light[1])

	// Once no light scenario waits, heavy ones take the free turns.
	q.remove(scenario{Name: light[0]})
	q.remove(scenario{Name: light[1]})
	q.admit(4)
	wantRunning(t, &q, heavy[0], heavy[1], "TestUnlisted", heavy[2])
}

func TestOneIdleScenarioTakesNoTurn(t *testing.T) {
	var q queue
	for _, name := range []string{idle[1], idle[0], light[1], light[0], heavy[0]} {
		q.add(scenario{Name: name})
	}
	q.admit(2)
	wantRunning(t, &q, idle[0], heavy[0], light[0])
	q.remove(scenario{Name: idle[0]})
	q.admit(2)
	wantRunning(t, &q, heavy[0], light[0], idle[1])
}

func TestAProcessThatHasEndedLosesItsTurn(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	for _, edit := range []func(*queue){
		func(q *queue) {
			q.add(scenario{Name: heavy[0], PID: ended.Process.Pid})
			q.add(scenario{Name: heavy[1], PID: os.Getpid()})
			q.admit(1)
			wantRunning(t, q, heavy[0])
		},
		func(q *queue) {
			q.admit(1)
			wantRunning(t, q, heavy[1])
		},
	} {
		if err := update(edit); err != nil {
			t.Fatal(err)
		}
	}
}
