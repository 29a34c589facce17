// Package fetch holds the librdkafka consumers: the Member that is in the group
// and commits, and the Reader that fetches. They are two clients so that a
// rebalance stops no fetching, and no question waits behind a long poll.
package fetch

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/wake"
)

// ErrorBackoff is how long a partition is not fetched after a fetch error. A
// topic cannot be deleted and then read from again in less.
const ErrorBackoff = time.Second

// pollInterval can be long, since whoever needs the polling goroutine interrupts it.
const pollInterval = 5 * time.Second

// Reader fetches partitions, each into a queue of its own.
type Reader struct {
	client *connect.Consumer
	native nativeClient
	log    *slog.Logger
	// librdkafka writes a queue's id to wakeOut when it has something to read.
	wakeIn, wakeOut *os.File
	wakeFD          uintptr
	// wokenUp says that a queue has had something to read since the last statistics.
	wokenUp atomic.Bool
	// waitCanShorten is the tuner's answer, for those who do not hold mu.
	waitCanShorten atomic.Bool
	topics         knownTopics
	stop           context.CancelFunc
	background     sync.WaitGroup

	// Go starts a thread for every goroutine that lingers in C, so every call there
	// holds one of the next two. Threads would otherwise grow with the partitions.
	//
	// assigning also orders the binding's assign calls, which are not safe together.
	assigning sync.Mutex
	// draining has a slot for each core.
	draining chan struct{}

	mu    sync.Mutex
	tuner *tuner
	// growing is signalled when the tuner needs the queues measured again.
	growing wake.Signal
	// applied holds the values that the running client has been given.
	applied map[string]int64
	queues  map[uint64]*Queue
	reading map[record.Partition]bool
	lastID  uint64
}

// NewReader makes a reader for topics that have about so many partitions in all.
func NewReader(f *connect.Factory, group string, budget Budget, partitions int, log *slog.Logger) (*Reader, error) {
	return newReader(f, group, budget, partitions, nil, log)
}

// NewCommittedReader is NewReader that leaves out open and aborted transactions, whatever the user has set.
func NewCommittedReader(f *connect.Factory, group string, budget Budget, partitions int, log *slog.Logger) (*Reader, error) {
	return newReader(f, group, budget, partitions, kafka.ConfigMap{"isolation.level": "read_committed"}, log)
}

func newReader(f *connect.Factory, group string, budget Budget, partitions int, fixed kafka.ConfigMap, log *slog.Logger) (*Reader, error) {
	// Statistics cost by the partition and by the client, so with many of either they come less often.
	statsInterval := time.Duration(min(max(200, 2*partitions, 40*budget.Readers), 2000)) * time.Millisecond
	properties := readerProperties(budget, statsInterval)
	maps.Copy(properties.Fixed, fixed)
	client, err := f.NewConsumer(group, properties)
	if err != nil {
		return nil, err
	}
	r := &Reader{
		client: client, log: log, draining: make(chan struct{}, runtime.GOMAXPROCS(0)),
		growing: wake.New(),
		applied: map[string]int64{}, queues: map[uint64]*Queue{}, reading: map[record.Partition]bool{},
	}
	r.tuner = newTuner(budget, limitsOf(f, budget), r.heldByQueues, time.Now())
	if err := r.open(); err != nil {
		client.Close()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.background.Go(func() { r.poll(ctx) })
	r.background.Go(func() { r.topics.findBrokers(ctx) })
	r.background.Go(func() { r.checkQueues(ctx) })
	r.background.Go(func() { r.relayWakeUps(r.wakeIn) })
	return r, nil
}

func limitsOf(f *connect.Factory, budget Budget) userLimits {
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(f.Property(name), 10, 64) // The settings have been checked, so it is a number or unset.
		return n
	}
	return userLimits{
		fetchBytes: number("fetch.max.bytes"), partitionBytes: number("max.partition.fetch.bytes"), receiveBytes: number("receive.message.max.bytes"),
		wait:      cmp.Or(budget.FixedWait, time.Duration(number("fetch.wait.max.ms"))*time.Millisecond),
		fixedWait: budget.FixedWait > 0 || f.Property("fetch.wait.max.ms") != "",
	}
}

func readerProperties(budget Budget, statsInterval time.Duration) connect.Properties {
	return connect.Properties{
		Secondary: true,
		// A partition's limit cannot be changed later, so fetch.max.bytes does the limiting.
		Defaults: kafka.ConfigMap{"max.partition.fetch.bytes": int(budget.largestFetch())},
		Fixed: kafka.ConfigMap{
			"enable.partition.eof":       true,
			"queued.max.messages.kbytes": int(budget.longQueue() / 1000),
			"fetch.error.backoff.ms":     int(ErrorBackoff.Milliseconds()),
			"statistics.interval.ms":     int(statsInterval.Milliseconds()),
		},
	}
}

func (r *Reader) open() (err error) {
	if r.native, err = nativeOf(r.client); err != nil {
		return err
	}
	if r.topics.admin, err = cluster.NewAdmin(r.client); err != nil {
		return err
	}
	r.topics.partitions = map[string]int{}
	r.topics.onNewTopic = func() { r.tune(func(t *tuner) { t.fetchSize.forget() }) }
	if err := r.apply(); err != nil {
		return err
	}
	if r.wakeIn, r.wakeOut, err = os.Pipe(); err != nil {
		return fmt.Errorf("make the pipe for wake-ups: %w", err)
	}
	// Unlike Fd, this leaves the descriptor non-blocking.
	raw, err := r.wakeOut.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { r.wakeFD = fd })
}

// poll serves what is not a partition's: statistics, errors and token refresh.
func (r *Reader) poll(ctx context.Context) {
	var filter idleFilter
	for ctx.Err() == nil {
		switch event := r.client.Poll(pollInterval).(type) {
		case *kafka.Stats:
			if filter.skips(r.wokenUp.Swap(false)) {
				r.tune(func(t *tuner) { t.observeIdle(time.Now()) })
				continue
			}
			// Parsing takes long with many partitions, and must not hold up their wake-ups.
			stats, err := parseReaderStats(event.String())
			filter.parsed(stats)
			r.tune(func(t *tuner) { t.observe(stats, err, time.Now()) })
		case kafka.Error:
			r.log.Debug("the fetching client reported an error", "error", event.String())
		}
	}
}

func (r *Reader) tune(change func(*tuner)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.tuner)
	if r.tuner.fetchGrowth.growing() {
		r.growing.Send()
	}
	if err := r.apply(); err != nil {
		r.log.Warn("fetches cannot be adjusted", "error", err)
	}
}

// apply gives the tuner's choices to the running client.
func (r *Reader) apply() error {
	r.waitCanShorten.Store(r.tuner.waitCanShorten())
	for name, value := range r.tuner.properties() {
		if former, set := r.applied[name]; set && former == value {
			continue
		}
		if err := r.client.SetNumber(name, value); err != nil {
			return err
		}
		r.applied[name] = value
	}
	return nil
}

// relayWakeUps lets goroutines wait on channels. Waiting inside C would take a
// thread for each partition.
func (r *Reader) relayWakeUps(pipe io.Reader) {
	const idSize, smallestPipe = 8, 4096
	buffer := make([]byte, smallestPipe)
	for {
		// Writes this small are atomic, so a read never ends inside an id.
		n, err := io.ReadAtLeast(pipe, buffer, idSize)
		if err != nil {
			return
		}
		r.wokenUp.Store(true)
		r.mu.Lock()
		for ids := buffer[:n]; len(ids) >= idSize; ids = ids[idSize:] {
			if q := r.queues[binary.NativeEndian.Uint64(ids)]; q != nil {
				q.wake()
			}
		}
		// The pipe may have been full. librdkafka then drops a wake-up, and sends no other until that queue is read.
		if n == smallestPipe {
			for _, q := range r.queues {
				q.wake()
			}
		}
		r.mu.Unlock()
	}
}

// Close closes the client. It must follow the Stop of every queue.
func (r *Reader) Close() {
	r.stop()
	r.client.InterruptPoll()
	_ = r.wakeOut.Close()
	r.background.Wait()
	_ = r.wakeIn.Close()
	r.client.Close()
}
