package worker

import (
	"context"
	"sync"
)

// visitors are the operators' requests that use a connection's clients.
type visitors struct {
	closing context.Context
	cancel  context.CancelFunc
	// door keeps a visitor from entering while the others are being dismissed.
	door   sync.Mutex
	inside sync.WaitGroup
}

func newVisitors() *visitors {
	v := &visitors{}
	v.closing, v.cancel = context.WithCancel(context.Background())
	return v
}

// enter is false once the connection is closing.
func (v *visitors) enter(ctx context.Context) (visit context.Context, leave func(), ok bool) {
	v.door.Lock()
	defer v.door.Unlock()
	if v.closing.Err() != nil {
		return nil, nil, false
	}
	v.inside.Add(1)
	visit, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(v.closing, cancel)
	return visit, func() {
		unlink()
		cancel()
		v.inside.Done()
	}, true
}

// dismiss returns once all have left.
func (v *visitors) dismiss() {
	v.door.Lock()
	v.cancel()
	v.door.Unlock()
	v.inside.Wait()
}
