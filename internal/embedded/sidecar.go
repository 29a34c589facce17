package embedded

import (
	"context"
	"log/slog"

	"github.com/kafkasidecar/kafka-sidecar/internal/app"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

// Sidecar is the real one, in this process.
type Sidecar struct {
	app.Running

	cancel context.CancelFunc
	// ended is closed once err is set.
	ended chan struct{}
	err   error
}

// StartSidecar returns once the listeners are bound. The sidecar runs until Stop,
// whatever becomes of ctx.
func StartSidecar(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Sidecar, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Sidecar{cancel: cancel, ended: make(chan struct{})}
	started := make(chan app.Running, 1)
	go func() {
		defer close(s.ended)
		s.err = app.Run(ctx, cfg, log, func(running app.Running) { started <- running })
	}()
	select {
	case s.Running = <-started:
		return s, nil
	case <-s.ended:
		return nil, s.Stop()
	}
}

// Ended is closed when the sidecar has stopped, as it does by itself after a fatal error.
func (s *Sidecar) Ended() <-chan struct{} { return s.ended }

// Stop drains the sidecar and returns what ended it.
func (s *Sidecar) Stop() error {
	s.cancel()
	<-s.ended
	return s.err
}
