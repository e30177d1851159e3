package plan

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// moveSim adds to sim what a move needs. A machine whose name is a number has no key, and so is a control-plane
// machine. Package reconcile has the simulation that injects faults; this one only makes transcripts.
type moveSim struct {
	*sim
	tier, restartDue []string
	sizeMib          int64
	otherData        bool
}

// A file in testdata/move has the commands of TestScenarios, and these:
//
//	tier a1 b1      the tier's wanted machines, launched if new
//	size 95         the database's size in MiB, where the quota is 100
//	other-data      the cluster that answers is not the control plane's
//	join 1          Talos starts the learner on a control-plane machine
//	stage NAME [1]  run a stage, about that control-plane machine, until it ends or is stuck
func TestMoveScenarios(t *testing.T) {
	checkTranscripts(t, "testdata/move/*.txt", func() *moveSim { return &moveSim{sim: newSim()} }, moveCommand)
}

func moveCommand(t *testing.T, s *moveSim, words []string) string {
	switch words = append(words, "", ""); words[0] {
	case "have":
		*s = moveSim{sim: s.sim}
	case "tier":
		s.tier = words[1 : len(words)-2]
		s.want(s.tier...)
		return ""
	case "size":
		s.sizeMib, _ = strconv.ParseInt(words[1], 10, 64)
		return ""
	case "other-data":
		s.otherData = true
		return ""
	case "join":
		if err := s.apply(Step{Action: Start, Machine: Machine{Name: words[1]}, Member: Member{ID: s.memberOn(words[1])}}); err != nil {
			t.Fatal(err)
		}
		return ""
	case "stage":
		stage := MoveStage(words[1])
		inward := stage == EnterTier || stage == ReleaseStacked || stage == CloseTier
		return s.runStage(t, Move{Inward: inward, Stage: stage, PrivateIP: words[2], QuotaMib: 100})
	}
	return command(t, s.sim, words[:len(words)-2])
}

func (s *moveSim) memberOn(machine string) uint64 {
	if i := slices.IndexFunc(s.members, func(m *simMember) bool { return m.machine == machine }); i >= 0 {
		return s.members[i].id
	}
	return 0
}

// observe also tells sim which machines the stage wants, so that sim checks each step against those.
func (s *moveSim) observe(move Move) MoveView {
	s.want(s.tier...)
	v := MoveView{Subject: s.memberOn(move.PrivateIP), DatabaseSize: s.sizeMib << 20, HoldsData: !s.otherData}
	v.View = move.Wanted(s.view(), v.Subject)
	for _, m := range s.machines {
		m.wanted = v.MachineNamed(m.name).Wanted
		if key(m.name) == "" {
			continue
		}
		agent := MoveAgent{Machine: m.name, RestartDue: slices.Contains(s.restartDue, m.name)}
		if m.silent {
			agent = MoveAgent{Machine: m.name, Error: "no answer"}
		}
		v.Agents = append(v.Agents, agent)
	}
	return v
}

func (s *moveSim) runStage(t *testing.T, move Move) string {
	var transcript strings.Builder
	for last := (Step{}); last.Action != Done && last.Action != StartStacked; {
		step := move.Next(s.observe(move))
		if step == last {
			break
		}
		transcript.WriteString("  " + step.String() + "\n")
		switch name := step.Machine.Name; step.Action {
		case Reconcile:
			if !s.reconcile(t, move, &transcript) {
				return transcript.String()
			}
		case TrustStackedCA:
			if s.machine(name).state == Running {
				s.restartDue = append(s.restartDue, name)
			}
		case RestartForCA:
			s.restartDue = slices.DeleteFunc(s.restartDue, func(due string) bool { return due == name })
			s.member(s.memberOn(name)).fresh = true
		case AddStacked:
			s.want(move.PrivateIP)
			s.mustApply(t, Step{Action: Add, Machine: Machine{Name: move.PrivateIP}})
		case Wait, Promote:
			s.mustApply(t, step)
		}
		move, last = move.After(step), step
	}
	return transcript.String()
}

// reconcile reports whether the tier's rules came to an end.
func (s *moveSim) reconcile(t *testing.T, move Move, transcript *strings.Builder) bool {
	var last Step
	for range 100 {
		s.observe(move)
		step := s.next(10 * time.Second)
		if step.Action == Done {
			return true
		}
		if s.mustApply(t, step); step != last {
			transcript.WriteString("    " + step.String() + "\n")
		}
		last = step
	}
	return false
}

func (s *moveSim) mustApply(t *testing.T, step Step) {
	if err := s.apply(step); err != nil {
		t.Fatal(err)
	}
}
