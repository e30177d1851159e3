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

// longestFirst are the scenarios that start before all others. Go would start them in any order, and a long one that
// began last would leave the processors idle.
var longestFirst = []string{
	"TestLiveLinked", "TestLiveStacked", "TestEtcdMoves", "TestLiveReboots", "TestFirstUpsThatFail",
	"TestPrivateClusterWithAWSControllers", "TestStacked", "TestExample", "TestSeparateStacksFromAGitURL", "TestTwoClusters",
}

var turns struct {
	sync.Mutex
	running int
	waiting []turn
}

type turn struct {
	rank  int
	begin chan struct{}
}

// inTurn is t.Parallel for a scenario: it returns when it is this one's turn to have a lab.
// Every scenario has queued by the time that the first t.Parallel returns.
func inTurn(t *testing.T) {
	own := turn{rank: slices.Index(longestFirst, t.Name()), begin: make(chan struct{})}
	if own.rank < 0 {
		own.rank = len(longestFirst)
	}
	turns.Lock()
	turns.waiting = append(turns.waiting, own)
	slices.SortStableFunc(turns.waiting, func(a, b turn) int { return a.rank - b.rank })
	turns.Unlock()

	t.Parallel()
	admit(0)
	<-own.begin
	t.Cleanup(func() { admit(1) })
}

// admit starts as many scenarios as there is room for, after some have ended.
func admit(ended int) {
	turns.Lock()
	defer turns.Unlock()
	for turns.running -= ended; turns.running < atOnce && len(turns.waiting) > 0; turns.running++ {
		close(turns.waiting[0].begin)
		turns.waiting = turns.waiting[1:]
	}
}
