package plan

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the transcripts in testdata")

// A scenario file holds commands, each followed by its transcript, which is indented:
//
//	have a1 b1 c1   a settled cluster of these machines; the letters of a name are its key
//	want a2 b1 c1   the wanted machines, launched if new
//	run [N]         take steps until done or stuck, or N of them
//	pass 20s        let that much time pass
//	forget          lose the record that the cluster was founded
//	FAULT a1        see sim.fault
func TestScenarios(t *testing.T) { checkTranscripts(t, "testdata/*.txt", newSim, command) }

// checkTranscripts runs the commands of each file on a new model, and compares what they print with the file.
func checkTranscripts[Model any](t *testing.T, pattern string, newModel func() Model, command func(*testing.T, Model, []string) string) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatal("no scenario files")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var got strings.Builder
			s := newModel()
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, "  ") {
					got.WriteString(line + command(t, s, strings.Fields(line)))
				}
			}
			if *rewrite {
				err = os.WriteFile(path, []byte(got.String()), 0o644)
			} else if got.String() != string(want) {
				t.Errorf("the transcript is now:\n%s", got.String())
			}
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

func command(t *testing.T, s *sim, words []string) string {
	switch {
	case len(words) == 0 || words[0] == "#":
	case words[0] == "have":
		*s = *newSim()
		s.want(words[1:]...)
		steps(t, s, 100)
		_ = s.apply(Step{Action: Wait})
	case words[0] == "want":
		s.want(words[1:]...)
	case words[0] == "pass":
		pause, err := time.ParseDuration(words[1])
		if err != nil {
			t.Fatal(err)
		}
		s.now = s.now.Add(pause)
	case words[0] == "forget":
		s.recorded = false
	case words[0] == "run":
		limit, _ := strconv.Atoi(append(words, "100")[1])
		return steps(t, s, limit)
	case !s.fault(words[0], words[1]):
		t.Fatalf("cannot %q", words)
	}
	return ""
}

func steps(t *testing.T, s *sim, limit int) (transcript string) {
	var last Step
	for range limit {
		step := s.next(time.Second)
		if step == last {
			break
		}
		if err := s.apply(step); err != nil {
			t.Fatal(err)
		}
		transcript, last = transcript+"  "+step.String()+"\n", step
	}
	return transcript
}
