// Package loop holds the few pieces that the stand-in's control loops share.
package loop

import (
	"context"
	"log"
	"regexp"
	"sync"
	"time"
)

// Value is a variable whose changes can be waited for. The zero Value is ready to use.
type Value[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// Get returns the current value.
func (v *Value[T]) Get() T {
	value, _ := v.Watch()
	return value
}

// Watch returns the current value and a channel that closes at the next Set.
func (v *Value[T]) Watch() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.changed == nil {
		v.changed = make(chan struct{})
	}
	return v.value, v.changed
}

// Set stores a value and wakes the watchers.
func (v *Value[T]) Set(value T) {
	v.Update(func(T) T { return value })
}

// Update replaces the value with what change makes of it, and wakes the watchers.
func (v *Value[T]) Update(change func(T) T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value = change(v.value)
	if v.changed != nil {
		close(v.changed)
		v.changed = nil
	}
}

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Complainer writes errors to the console, leaving out repeats.
type Complainer struct {
	Name string
	seen map[string]bool
}

var numbers = regexp.MustCompile(`\d+`)

// Report logs err, unless one that differs only in its numbers was logged since the last nil.
func (c *Complainer) Report(err error) {
	if err == nil || c.seen == nil {
		c.seen = map[string]bool{}
	}
	if err == nil {
		return
	}
	if shape := numbers.ReplaceAllString(err.Error(), ""); !c.seen[shape] {
		c.seen[shape] = true
		log.Printf("%s: %v", c.Name, err)
	}
}

// Retry calls try until it succeeds, and reports false if ctx ended first.
func Retry(ctx context.Context, name string, pause time.Duration, try func() error) bool {
	console := Complainer{Name: name}
	for {
		err := try()
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		console.Report(err)
		if !Sleep(ctx, pause) {
			return false
		}
	}
}

// Task is a goroutine that can be stopped.
type Task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// Go starts run as a Task.
func Go(ctx context.Context, run func(context.Context)) *Task {
	ctx, cancel := context.WithCancel(ctx)
	task := &Task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(task.done)
		run(ctx)
	}()
	return task
}

// Stop cancels the task and waits for it to end. It does nothing on nil.
func (t *Task) Stop() {
	if t != nil {
		t.cancel()
		<-t.done
	}
}

// Follow keeps run going with the newest value of v, starting it again whenever the value's key changes.
func Follow[T any](ctx context.Context, v *Value[T], key func(T) string, run func(context.Context, T)) {
	var task *Task
	var running string
	defer func() { task.Stop() }()
	for {
		value, changed := v.Watch()
		if wanted := key(value); task == nil || wanted != running {
			task.Stop()
			task, running = Go(ctx, func(ctx context.Context) { run(ctx, value) }), wanted
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}
