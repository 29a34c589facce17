package worker

import (
	"context"
	"sync"
)

// visitors are the operators' requests that use a connection's clients.
type visitors struct {
	closing context.Context
	cancel  context.CancelFunc
	// inside is held for reading by each visitor.
	inside sync.RWMutex
}

func newVisitors() *visitors {
	v := &visitors{}
	v.closing, v.cancel = context.WithCancel(context.Background())
	return v
}

// enter is false once the connection is closing.
func (v *visitors) enter(ctx context.Context) (visit context.Context, leave func(), ok bool) {
	v.inside.RLock()
	if v.closing.Err() != nil {
		v.inside.RUnlock()
		return nil, nil, false
	}
	visit, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(v.closing, cancel)
	return visit, func() {
		unlink()
		cancel()
		v.inside.RUnlock()
	}, true
}

// dismiss returns once all have left.
func (v *visitors) dismiss() {
	v.cancel()
	v.inside.Lock()
	defer v.inside.Unlock()
}
