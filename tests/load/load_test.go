package load

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// memory is a store with one optional fault, which strikes a few times early in the load.
type memory struct {
	fault string

	sync.Mutex
	values, older map[string]string
	log           []Event
}

func (m *memory) strikes(fault string, revision int) bool {
	return m.fault == fault && 10 <= revision && revision < 20
}

func (m *memory) Put(_ context.Context, key, value string) (int64, error) {
	time.Sleep(time.Millisecond)
	m.Lock()
	defer m.Unlock()
	m.log = append(m.log, Event{key, value, int64(len(m.log) + 1)})
	if !m.strikes("forget", len(m.log)) {
		m.older[key], m.values[key] = m.values[key], value
	}
	if m.strikes("time out", len(m.log)) {
		return 0, errTimeout
	}
	return int64(len(m.log)), nil
}

func (m *memory) Get(_ context.Context, key string) (string, error) {
	m.Lock()
	defer m.Unlock()
	if m.strikes("lag", len(m.log)) {
		return m.older[key], nil
	}
	return m.values[key], nil
}

func (m *memory) List(context.Context) (map[string]string, int64, error) {
	m.Lock()
	defer m.Unlock()
	return maps.Clone(m.values), int64(len(m.log)), nil
}

// Watch ends after each batch, so the load has to resume it.
func (m *memory) Watch(_ context.Context, after int64, each func(Event)) error {
	m.Lock()
	events := m.log[after:]
	m.Unlock()
	if m.strikes("expire", int(after)) {
		return ErrExpired
	}
	for _, e := range events {
		if !m.strikes("skip", int(e.Revision)) {
			each(e)
		}
	}
	return errTimeout
}

type errorRecorder struct {
	testing.TB
	text string
}

func (r *errorRecorder) Errorf(format string, args ...any) { r.text += fmt.Sprintf(format, args...) }

func TestLoadFindsAStoresFaults(t *testing.T) {
	for fault, want := range map[string]error{
		"none": nil, "time out": nil, "expire": nil,
		"forget": ErrLostWrite, "lag": ErrNotLinearizable, "skip": ErrBadWatch,
	} {
		for name, options := range map[string]Options{"closed loop": {}, "fixed rate": {Rate: 100}} {
			t.Run(fault+", "+name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					recorder := &errorRecorder{TB: t}
					l := Start(recorder, &memory{fault: fault, values: map[string]string{}, older: map[string]string{}}, options)
					l.WaitForWrites(50)
					report := l.Stop()
					if want == nil && recorder.text != "" || want != nil && !strings.Contains(recorder.text, want.Error()) {
						t.Errorf("got %q, want %v", recorder.text, want)
					}
					if (report.FailedWrites == 10) != (fault == "time out") || (report.Relists > 0) != (fault == "expire") {
						t.Errorf("got %s", report)
					}
				})
			})
		}
	}
}
