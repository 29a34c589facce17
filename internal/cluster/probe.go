package cluster

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"github.com/kafkasidecar/kafka-sidecar/internal/connect"
)

const (
	probeTimeout = 10 * time.Second
	// refusalsInARow tells a broker that refuses a request from one that was restarting.
	refusalsInARow = 3
)

// A Prober learns a cluster's Features once, for all that share it. It is safe
// for concurrent use.
type Prober struct {
	factory *connect.Factory
	writes  bool
	// probing is held by the one caller that is probing.
	probing chan struct{}
	known   atomic.Pointer[Features]
	stale   atomic.Bool
	// What only a write can show: it was refused, and a plainer one was taken.
	refusesCompression, oldMessageFormat atomic.Bool
}

// NewProber returns a Prober, without I/O. It asks for a producer id only if something
// will be written.
func NewProber(f *connect.Factory, writes bool) *Prober {
	return &Prober{factory: f, writes: writes, probing: make(chan struct{}, 1)}
}

// Features asks the cluster unless the answer is known. It writes no record.
func (p *Prober) Features(ctx context.Context) (Features, error) {
	select {
	case p.probing <- struct{}{}:
		defer func() { <-p.probing }()
	case <-ctx.Done():
		return Features{}, ctx.Err()
	}
	if known := p.known.Load(); known != nil && !p.stale.Load() {
		return *known, nil
	}
	features, err := p.probe(ctx)
	if err == nil {
		p.known.Store(&features)
		p.stale.Store(false)
	}
	return features, err
}

// Limitations says what is weaker on the cluster, as far as that is known.
func (p *Prober) Limitations() (texts []string) {
	if known := p.known.Load(); known != nil {
		texts = known.limitations()
	}
	if p.refusesCompression.Load() {
		texts = append(texts, "the broker refused a compressed write, so the sidecar writes uncompressed; -X compression.type=none spares it the try")
	}
	if p.oldMessageFormat.Load() {
		texts = append(texts, "checkpoints are not written idempotently, since their topic's message format is too old for that; raise its message.format.version to 0.11 or later")
	}
	return texts
}

// noteAccepted remembers that the cluster took a write in one form after it refused another.
func (p *Prober) noteAccepted(refused, taken writeForm) {
	if taken.codec != refused.codec {
		p.refusesCompression.Store(true)
	}
	if taken.idempotent != refused.idempotent {
		p.oldMessageFormat.Store(true)
	}
}

// probe reads the debug log of a producer that writes nothing. librdkafka tells
// neither the broker's versions nor why it gets no producer id anywhere else.
func (p *Prober) probe(ctx context.Context) (Features, error) {
	lines, done := make(chan kafka.LogEvent), make(chan struct{})
	producer, err := p.factory.NewPlainProducer(connect.Properties{
		Fixed:         kafka.ConfigMap{"debug": "feature,eos", "api.version.request": true, "statistics.interval.ms": 0},
		NotIdempotent: !p.writes,
		OnLog: func(line kafka.LogEvent) {
			select {
			case lines <- line:
			case <-done:
			}
		},
	})
	if err != nil {
		return Features{}, err
	}
	defer producer.Close()
	defer close(done)
	log := probeLog{wantsID: p.writes}
	for timeout := time.After(probeTimeout); !log.complete(); {
		select {
		case line := <-lines:
			log.read(line.Tag, line.Message)
		case <-timeout:
			return log.timedOut(p.factory.LastFailure())
		case <-ctx.Done():
			return Features{}, ctx.Err()
		}
	}
	return log.features(), nil
}

var (
	versionLine   = regexp.MustCompile(`ApiKey (\S+) \(\d+\) Versions \d+\.\.(\d+)`)
	errNoVersions = kafka.NewError(kafka.ErrTimedOut, "no broker has said which requests it offers", false)
)

// probeLog gathers Features from a producer's log lines.
type probeLog struct {
	wantsID  bool
	versions map[string]int
	// listed says that one broker's list of versions has ended.
	listed bool

	askedForID, hasID, forbidden bool
	refusals                     int
	lastFailure                  string
}

func (l *probeLog) read(tag, message string) {
	switch tag {
	case "APIVERSION":
		l.readVersion(message)
	case "GETPID":
		l.askedForID = true
		l.hasID = l.hasID || strings.Contains(message, "Acquired PID")
		_, failure, failed := strings.Cut(message, "Failed to acquire PID: ")
		if !failed {
			return
		}
		l.lastFailure, l.forbidden = failure, failure == kafka.ErrClusterAuthorizationFailed.String()
		// A broker that has just started is still fetching its block of ids.
		if !strings.Contains(strings.ToLower(failure), "coordinator") {
			l.refusals++
		}
	}
}

func (l *probeLog) readVersion(message string) {
	match := versionLine.FindStringSubmatch(message)
	if match == nil {
		// What librdkafka concludes from the list follows it.
		l.listed = l.listed || len(l.versions) > 0 && strings.Contains(message, "abling feature")
		return
	}
	if l.versions == nil {
		l.versions = map[string]int{}
	}
	l.versions[match[1]], _ = strconv.Atoi(match[2])
}

func (l *probeLog) offersID() bool { return Features{versions: l.versions}.offers("InitProducerId", 0) }

func (l *probeLog) complete() bool {
	return l.listed && (!l.wantsID || !l.offersID() || l.hasID || l.forbidden || l.refusals >= refusalsInARow)
}

func (l *probeLog) timedOut(connectFailure error) (Features, error) {
	switch {
	case l.listed && l.askedForID:
		return l.features(), nil
	case connectFailure != nil:
		return Features{}, connectFailure
	}
	return Features{}, errNoVersions
}

func (l *probeLog) features() Features {
	f := Features{versions: l.versions}
	switch {
	case !l.wantsID, l.hasID:
	case !l.offersID():
		f.noProducerID = "the broker does not offer the request InitProducerId"
	case l.forbidden:
		f.noProducerID = "this login may not send InitProducerId; grant it the ACL IdempotentWrite on the cluster, " +
			"or on Amazon MSK kafka-cluster:WriteDataIdempotently, and restart"
	case l.lastFailure != "":
		f.noProducerID = "the broker refuses the request InitProducerId (" + l.lastFailure + ")"
	default:
		f.noProducerID = "the broker does not answer the request InitProducerId"
	}
	return f
}
