package worker

import "sync/atomic"

// turns limits how many partitions with a backlog fetch at once, since each may
// fill a queue in librdkafka. Those that wait are served in order.
type turns struct {
	taken   chan struct{}
	waiting atomic.Int32
}

func newTurns(count int) *turns { return &turns{taken: make(chan struct{}, count)} }

func (t *turns) try() bool {
	select {
	case t.taken <- struct{}{}:
		return true
	default:
		return false
	}
}

// await is false when either channel fires first.
func (t *turns) await(stop, interrupt <-chan struct{}) bool {
	t.waiting.Add(1)
	defer t.waiting.Add(-1)
	select {
	case t.taken <- struct{}{}:
		return true
	case <-stop:
	case <-interrupt:
	}
	return false
}

func (t *turns) giveBack() { <-t.taken }

func (t *turns) contended() bool { return t.waiting.Load() > 0 }
