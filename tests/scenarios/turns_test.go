package scenarios_test

import (
	"flag"
	"log"
	"slices"
	"sync"
	"testing"
)

// atOnce is how many scenarios run at once.
var atOnce int

// TestMain takes the limit in -parallel over from Go, whose slots would fill with scenarios that wait for their turn.
func TestMain(m *testing.M) {
	flag.Parse()
	atOnce = flag.Lookup("test.parallel").Value.(flag.Getter).Get().(int)
	if err := flag.Set("test.parallel", "100"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// Each list has its longer scenarios first. Go would start them in any order, and a long one that began last would leave
// the processors idle. A scenario that is in neither list is light, and starts last.
var (
	// heavy scenarios run several API servers, which starve if such scenarios take every turn.
	heavy = []string{
		"TestEtcdMoves", "TestLiveLinked", "TestLiveStacked", "TestSeparateStacksFromAGitURL", "TestPrivateClusterWithAWSControllers",
		"TestLiveReboots", "TestExample", "TestStacked", "TestTwoClusters", "TestWithoutACNI",
	}
	light = []string{
		"TestFirstUpsThatFail", "TestEtcdGrowsShrinksAndUpgrades", "TestEtcdSurvivesInterruptedChanges", "TestEtcdRestores",
		"TestEtcdBackupsAndUpkeep", "TestEtcdHeals", "TestTypeScriptExample", "TestPythonExample", "TestLiveWorkers",
		"TestEtcdRestoresTheNewestSurvivor", "TestEtcdRestoresPastSetbacks",
	}
)

var turns struct {
	sync.Mutex
	running, waiting []*turn
}

type turn struct {
	rank  int
	begin chan struct{}
}

func (t *turn) isHeavy() bool { return t.rank < len(heavy) }

// inTurn is t.Parallel for a scenario: it returns when it is this one's turn to have a lab.
// Every scenario has queued by the time that the first t.Parallel returns.
func inTurn(t *testing.T) {
	own := &turn{rank: slices.Index(slices.Concat(heavy, light, []string{t.Name()}), t.Name()), begin: make(chan struct{})}
	turns.Lock()
	turns.waiting = append(turns.waiting, own)
	slices.SortStableFunc(turns.waiting, func(a, b *turn) int { return a.rank - b.rank })
	turns.Unlock()

	t.Parallel()
	admit(nil)
	<-own.begin
	t.Cleanup(func() { admit(own) })
}

// admit starts as many scenarios as there is room for, now that one has ended. While light ones wait, heavy ones get
// half of the turns, rounded up.
func admit(ended *turn) {
	turns.Lock()
	defer turns.Unlock()
	turns.running = slices.DeleteFunc(turns.running, func(t *turn) bool { return t == ended })
	for len(turns.running) < atOnce && len(turns.waiting) > 0 {
		runningHeavy := slices.DeleteFunc(slices.Clone(turns.running), func(t *turn) bool { return !t.isHeavy() })
		wantHeavy := 2*len(runningHeavy) < atOnce
		next := max(0, slices.IndexFunc(turns.waiting, func(t *turn) bool { return t.isHeavy() == wantHeavy }))
		close(turns.waiting[next].begin)
		turns.running = append(turns.running, turns.waiting[next])
		turns.waiting = slices.Delete(turns.waiting, next, next+1)
	}
}
