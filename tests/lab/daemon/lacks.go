package daemon

import (
	"log"
	"slices"
	"sync"
)

// lacks lists the versions and images that were asked for and that the lab does not have, each once.
type lacks struct {
	mu   sync.Mutex
	list []string
}

func (l *lacks) add(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Contains(l.list, err.Error()) {
		l.list = append(l.list, err.Error())
		log.Print(err)
	}
}

func (l *lacks) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.list)
}
