package sidecar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/schedule"
	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

const (
	resendTimeout = 2 * time.Second
	// handlersWait is how long running handlers may put off a reconnect.
	handlersWait = 2 * time.Second
	// remindEvery is how often the log repeats that the sidecar is away.
	remindEvery = time.Minute
)

// Run is [Consume] until SIGTERM or SIGINT, for an app that does nothing else. A further
// SIGINT ends the process at once. A further SIGTERM does not, since wrappers may send it twice.
func Run(handler Handler, options ...Option) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	ctx, restore := signal.NotifyContext(ctx, os.Interrupt)
	defer restore()
	context.AfterFunc(ctx, restore)
	return Consume(ctx, handler, options...)
}

// Consume calls the handler for each record until ctx is done. It then lets running handlers
// finish, sends their verdicts, gives back the other records, and returns nil.
//
// It waits for a sidecar that is not there, and reconnects to one that restarts. It returns an
// error for what waiting cannot mend, such as a wrong token, an unknown subscription or too
// weak an ordering. If the sidecar gave that error, [google.golang.org/grpc/status.Code] has its code.
func Consume(ctx context.Context, handler Handler, options ...Option) error {
	settings, err := newSettings(options)
	if err == nil && handler == nil {
		err = errors.New("the handler is nil")
	}
	if err == nil && ctx.Err() == nil {
		err = newConsumer(ctx, handler, settings).run(context.WithoutCancel(ctx))
	}
	if err != nil {
		return fmt.Errorf("kafka-sidecar: %w", err)
	}
	return nil
}

// consumer is the one goroutine that uses the scheduler. It passes on what the stream, the
// jobs and the clock have to say, and does what the scheduler decides.
type consumer struct {
	settings  *settings
	handler   Handler
	scheduler *schedule.Scheduler

	stop <-chan struct{}
	// tick is nil while none is due.
	tick     <-chan time.Time
	finished chan *schedule.Job
	// returned is closed at the end, for the jobs that were abandoned.
	returned chan struct{}

	// reconnectDelay is 0 unless the sidecar is known to be away.
	reconnectDelay time.Duration
	warnedAt       time.Time
}

func newConsumer(ctx context.Context, handler Handler, s *settings) *consumer {
	return &consumer{
		settings: s, handler: handler, stop: ctx.Done(), finished: make(chan *schedule.Job), returned: make(chan struct{}),
		scheduler: schedule.New(ctx, schedule.Settings{
			Concurrency: s.concurrency, HandlerTimeout: s.handlerTimeout, StopTimeout: s.stopTimeout, Log: s.log,
		}),
	}
}

// run opens one stream after another, until the scheduler has stopped.
func (c *consumer) run(ctx context.Context) error {
	defer close(c.returned)
	for stopped := false; !stopped; {
		closed, err := c.serve(ctx)
		c.scheduler.Disconnect()
		switch {
		case err != nil && isFatal(err):
			c.scheduler.Stop(time.Now(), err)
		case !c.scheduler.Stopping():
			c.backOff(err)
		}
		c.awaitReconnect()
		stopped = c.scheduler.Stopping()
		for stopped && !c.scheduler.Idle() {
			c.step(nil, nil, nil)
		}
		if !closed {
			c.resend(ctx)
		}
	}
	if c.scheduler.Undelivered() {
		c.settings.log.Warn("stopping before the sidecar has taken every verdict, so some records may come again")
	}
	return c.scheduler.Err()
}

// serve works with one stream, until that ends with an error or for a stop. With closed,
// the sidecar has taken every verdict.
func (c *consumer) serve(ctx context.Context) (closed bool, err error) {
	s := startStream(ctx, c.settings)
	defer s.close()
	// verdicts is nil before the first response, and once it is closed.
	var verdicts chan<- *wire.Verdict
	for connected := false; ; {
		if c.scheduler.Stopping() {
			if !connected || c.scheduler.StopOverdue(time.Now()) {
				return false, nil
			}
			if verdicts != nil && c.readyToClose(s) {
				close(verdicts)
				verdicts = nil
			}
		}
		response, ended := c.step(s.responses, verdicts, nil)
		switch {
		case ended && connected && verdicts == nil && errors.Is(s.err, io.EOF):
			return true, nil
		case ended:
			return false, s.err
		case response != nil && !connected:
			connected, verdicts, c.reconnectDelay = true, s.verdicts, 0
			c.settings.log.Info("connected to the sidecar", "address", c.settings.address)
		}
	}
}

// readyToClose tells whether a stop has sent all that it has to.
func (c *consumer) readyToClose(s *stream) bool {
	if s.firstRelease && c.scheduler.Settled() {
		// That release takes the end of a stream for a crash, and suspects the records that were held.
		c.scheduler.ReleaseAll()
	}
	return c.scheduler.Settled()
}

func (c *consumer) backOff(err error) {
	if c.reconnectDelay == 0 || time.Since(c.warnedAt) >= remindEvery {
		c.warnedAt = time.Now()
		c.settings.log.Warn("waiting for the sidecar", "address", c.settings.address, "error", err)
	}
	c.reconnectDelay = min(max(2*c.reconnectDelay, minReconnectDelay), maxReconnectDelay)
}

// awaitReconnect waits out the back-off. It also waits for running handlers, whose records the
// next stream would bring again, but not for long, since the other partitions wait too.
func (c *consumer) awaitReconnect() {
	c.workUntil(c.scheduler.Stopping, c.reconnectDelay)
	c.workUntil(c.scheduler.Idle, handlersWait)
}

func (c *consumer) workUntil(done func() bool, limit time.Duration) {
	timeout, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for timeout.Err() == nil && !done() {
		c.step(nil, nil, timeout.Done())
	}
}

// resend sends by calls what the last stream may have lost. The next stream would bring those
// records again before it took their verdicts. It gets the ones that fail here.
func (c *consumer) resend(ctx context.Context) {
	if c.scheduler.NextVerdict() == nil {
		return
	}
	// A call with outputs can wait for the ack of a record that only a stream can bring.
	ctx, cancel := context.WithTimeout(ctx, resendTimeout)
	defer cancel()
	conn, err := c.settings.dial()
	if err != nil {
		return
	}
	defer conn.Close()
	for verdict := c.scheduler.NextVerdict(); verdict != nil; verdict = c.scheduler.NextVerdict() {
		result, err := callVerdict(ctx, c.settings, conn, *verdict)
		if err != nil {
			return
		}
		c.scheduler.Sent()
		c.scheduler.Receive(&wire.Response{Result: result})
	}
}

// step begins the jobs that can, and waits for one event. Any of the channels may be nil.
// It returns the response that has come, or that there will be no more.
func (c *consumer) step(responses <-chan *wire.Response, verdicts chan<- *wire.Verdict, wake <-chan struct{}) (_ *wire.Response, ended bool) {
	stop := c.stop
	if c.scheduler.Stopping() {
		stop = nil
	} else if isClosed(stop) {
		c.scheduler.Stop(time.Now(), nil)
		return nil, false
	}
	now := time.Now()
	for job := c.scheduler.Begin(now); job != nil; job = c.scheduler.Begin(now) {
		go c.work(job)
	}
	if c.tick == nil && c.scheduler.NeedsTicks() {
		c.tick = time.After(schedule.TickInterval)
	}
	verdict := c.scheduler.NextVerdict()
	if verdict == nil {
		verdicts = nil
	}
	select {
	case response, open := <-responses:
		if open {
			c.receive(response)
		}
		return response, !open
	case verdicts <- verdict:
		c.scheduler.Sent()
	case job := <-c.finished:
		c.scheduler.Finish(job, time.Now())
	case now := <-c.tick:
		c.tick = nil
		c.scheduler.Tick(now)
	case <-stop: // The next step acts on it.
	case <-wake:
	}
	return nil, false
}

func (c *consumer) receive(response *wire.Response) {
	c.scheduler.Receive(response)
	if callback, partitions := c.settings.callbackFor(response); callback != nil {
		c.scheduler.Call(partitions, callback)
	}
}

func (c *consumer) work(job *schedule.Job) {
	// This is deferred since a handler may end the goroutine, as t.Fatal does.
	defer func() {
		select {
		case c.finished <- job:
		case <-c.returned:
		}
	}()
	runJob(job, c.handler, c.stop, c.settings.log)
}
