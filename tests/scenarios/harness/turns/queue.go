package turns

import "slices"

// Each list has its longer scenarios first. Go would start them in any order, and a long one that began last would leave
// the processors idle. A scenario that is in neither list is light, and starts last.
var (
	// heavy scenarios run several API servers, which get too little processor time if such scenarios take every turn.
	heavy = []string{
		"TestEtcdMoves", "TestLiveLinked", "TestLiveStacked", "TestSeparateStacksFromAGitURL", "TestPrivateClusterWithAWSControllers",
		"TestRestoreOfAChangedCluster", "TestLiveReboots", "TestExample", "TestStacked", "TestTwoClusters", "TestWithoutACNI",
	}
	light = []string{
		"TestFirstUpsThatFail", "TestEtcdGrowsShrinksAndUpgrades", "TestEtcdSurvivesInterruptedChanges", "TestUpgradeOfATier", "TestEtcdRestores",
		"TestEtcdRestoresNeverDiscardNewerData", "TestEtcdSaysWhatIsWrong", "TestEtcdUpdatesItsAgents", "TestEtcdBehindALoadBalancer",
		"TestEtcdBackupsAndUpkeep", "TestEtcdHeals", "TestTypeScriptExample", "TestPythonExample", "TestLiveWorkers",
		"TestUpgradeOfAStackedCluster", "TestEtcdRestoresTheNewestSurvivor", "TestEtcdRestoresPastSetbacks", "TestEtcdBacksUpToAUsersBucket",
	}
)

// scenario is a test and the process that runs it.
type scenario struct {
	Name string
	PID  int
}

func (s scenario) isHeavy() bool { return slices.Contains(heavy, s.Name) }

func (s scenario) rank() int {
	return slices.Index(slices.Concat(heavy, light, []string{s.Name}), s.Name)
}

// queue holds the scenarios of one `go test`.
type queue struct {
	// Arrived lists the processes that have queued all of their scenarios.
	Arrived          []int
	Running, Waiting []scenario
}

func (q *queue) arrive(pid int) {
	if !slices.Contains(q.Arrived, pid) {
		q.Arrived = append(q.Arrived, pid)
	}
}

func (q *queue) add(s scenario) {
	q.Waiting = append(q.Waiting, s)
	slices.SortStableFunc(q.Waiting, func(a, b scenario) int { return a.rank() - b.rank() })
}

func (q *queue) remove(s scenario) { q.removeIf(func(other scenario) bool { return other == s }) }

func (q *queue) removeIf(gone func(scenario) bool) {
	q.Running, q.Waiting = slices.DeleteFunc(q.Running, gone), slices.DeleteFunc(q.Waiting, gone)
}

func (q *queue) isRunning(s scenario) bool { return slices.Contains(q.Running, s) }

// admit starts as many scenarios as there is room for. While light ones wait, heavy ones get half of the turns, rounded up.
func (q *queue) admit(atOnce int) {
	for len(q.Running) < atOnce && len(q.Waiting) > 0 {
		runningHeavy := slices.DeleteFunc(slices.Clone(q.Running), func(s scenario) bool { return !s.isHeavy() })
		wantHeavy := 2*len(runningHeavy) < atOnce
		next := max(0, slices.IndexFunc(q.Waiting, func(s scenario) bool { return s.isHeavy() == wantHeavy }))
		q.Running = append(q.Running, q.Waiting[next])
		q.Waiting = slices.Delete(q.Waiting, next, next+1)
	}
}
