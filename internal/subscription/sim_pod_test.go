package subscription_test

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/subscription"
)

// pod is one run of a sidecar's process.
type pod struct {
	*world
	number int
	// operator marks a command, which has no subscription.
	operator bool
	sub      *subscription.Subscription
	stop     context.CancelFunc

	member *member
	// tenures is indexed by the partitions' numbers.
	tenures                []tenure
	dead, stopping, exited bool
	coordinated
}

// tenure lasts until a pod gives a partition up.
type tenure struct {
	// number counts the earlier ones.
	number int
	// served says that the pod has delivered a record.
	served bool
	// backOffUntil is the end of its last wait after a failed fetch.
	backOffUntil time.Time
}

func (p *pod) String() string { return "pod " + strconv.Itoa(p.number) }

func (w *world) startPod() *pod {
	ctx, stop := context.WithCancel(context.Background())
	w.mu.Lock()
	w.pods++
	p := &pod{world: w, number: w.pods, stop: stop, tenures: make([]tenure, len(w.partitions))}
	w.note("%v starts", p)
	if w.publishes() {
		w.publishers, p.generations = append(w.publishers, p), map[*kafka.ConsumerGroupMetadata]int{}
	}
	w.mu.Unlock()
	var err error
	if p.sub, err = subscription.New(w.settings, subscription.Share{Memory: w.memory}, nil, slog.New(podLog{p})); err != nil {
		panic(err)
	}
	p.sub.RunOn(p.connect)
	if w.publishes() {
		p.sub.PublishOn(producers{p}, w.memory)
	}
	go func() {
		err := p.sub.Run(ctx)
		w.mu.Lock()
		defer w.mu.Unlock()
		p.exited = true
		if !p.dead && !p.stopping {
			w.violate("%v ends by itself: %v", p, err)
		}
	}()
	return p
}

func (p *pod) owns(part *partition) bool { return part.owner != nil && part.owner.pod == p }

func (p *pod) owned() []*partition {
	return slices.DeleteFunc(slices.Clone(p.partitions), func(part *partition) bool { return !p.owns(part) })
}

func (p *pod) fails(f fault) bool {
	if !p.faults[f] || p.operator {
		return false
	}
	p.struck[f] = time.Now()
	return true
}

func (p *pod) terminate() {
	if !p.stopping && !p.dead {
		p.note("%v is told to stop", p)
		p.stopping = true
		p.stop()
	}
}

// kill cuts the pod off from everything. Its goroutines then end unseen.
func (p *pod) kill() {
	p.note("%v crashes", p)
	p.dead = true
	for _, part := range p.owned() {
		part.allowRedelivery()
		part.owner = nil
	}
	p.assign()
	p.stop()
}

// podLog is where the checker hears what a sidecar reports.
type podLog struct{ *pod }

func (podLog) Enabled(context.Context, slog.Level) bool { return true }
func (l podLog) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l podLog) WithGroup(string) slog.Handler          { return l }

func (l podLog) Handle(_ context.Context, line slog.Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dead {
		return nil
	}
	switch {
	case line.Message == "recovery":
		l.partitions[attribute(line, "partition").Int64()].checkReport(l.pod, reportIn(line))
	case line.Message == "starting again from what Kafka has stored":
		l.note("%v starts again: %v", l.pod, attribute(line, "reason"))
		l.member.startsAgain = true
	case line.Message == "parked records will be repeated":
		p := l.partitions[attribute(line, "partition").Int64()]
		p.abandonedAt = time.Now()
		p.allowRedeliveryOfParked()
	case strings.HasPrefix(line.Message, "partitions released"), strings.HasPrefix(line.Message, "partitions lost"):
		named := strings.Fields(strings.Trim(attribute(line, "partitions").String(), "[]"))
		for _, p := range l.partitions {
			if slices.Contains(named, p.id.String()) {
				p.checkRelease(l.pod, line)
			}
		}
	}
	return nil
}

func attribute(line slog.Record, key string) slog.Value {
	for a := range line.Attrs {
		if a.Key == key {
			return a.Value
		}
	}
	panic("the log line " + line.Message + " lacks " + key)
}
