package fetch

import (
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	// longestWait is where the wait stops growing.
	longestWait = 10 * time.Second
	// A wait that was needed is halved after waitKept and ten of its own lengths,
	// so that trying a shorter one costs little.
	waitKept = 5 * time.Second
	// leaderChangePause covers the time in which a partition is not fetched after its leader changed.
	leaderChangePause = 2 * ErrorBackoff
)

// starvation lengthens the wait for partitions that lag and get empty answers. A
// broker with tiered storage gives up a read from the remote tier when the fetch's
// wait is over, unless it is new enough to have a limit of its own for that.
type starvation struct {
	// wait is the shortest to use, and 0 while no partition needs one.
	wait      time.Duration
	changedAt time.Time
	watched   map[record.Partition]*laggingPartition
}

type laggingPartition struct {
	last partitionStats
	// since is when it last got or held records, or will be fetched again.
	since time.Time
	// emptyAnswers counts its chances since then, or since the wait last grew.
	emptyAnswers float64
	// starved says that it has made the wait grow.
	starved bool
}

func (s *starvation) observe(recent interval) {
	const enough = 2
	s.watchLagging(recent)
	starving, needed := false, false
	for _, p := range s.watched {
		if p.emptyAnswers >= enough {
			starving, p.starved = true, true
		}
		needed = needed || p.starved
	}
	switch {
	case starving:
		s.wait, s.changedAt = min(2*recent.wait, longestWait), recent.end
		for _, p := range s.watched {
			p.emptyAnswers = 0
		}
	case !needed:
		s.wait = 0
	case recent.end.Sub(s.changedAt) > waitKept+10*s.wait:
		s.wait, s.changedAt = s.wait/2, recent.end
	}
}

func (s *starvation) watchLagging(recent interval) {
	watched := map[record.Partition]*laggingPartition{}
	for name, p := range s.watched {
		// One that has lost its fetch slot will need the same wait at its next.
		if _, fetching := recent.partitions[name]; !fetching && p.starved && s.wait >= shortestWait {
			watched[name] = &laggingPartition{last: p.last, since: recent.end, starved: true}
		}
	}
	for name, now := range recent.partitions {
		p := s.watched[name]
		switch {
		case !now.lags():
			continue
		case p == nil:
			p = &laggingPartition{since: recent.end}
		case now.Broker != p.last.Broker || now.LeaderEpoch != p.last.LeaderEpoch:
			p.since, p.emptyAnswers = recent.end.Add(leaderChangePause), 0
		case recent.end.Before(p.since):
		case now.Next != p.last.Next || now.QueuedRecords+p.last.QueuedRecords > 0 || now.State != "active":
			p.since, p.emptyAnswers = recent.end, 0
		default:
			p.emptyAnswers += responsesWithRoom(recent, now.Broker)
		}
		p.last, watched[name] = now, p
	}
	s.watched = watched
}

// responsesWithRoom counts the responses that had room for any one partition. In full ones
// a partition can lose to the others for seconds, which no wait would change. Those count
// only if the broker held them for the whole wait, as it does before it gives up a remote read.
func responsesWithRoom(recent interval, id int32) float64 {
	broker := recent.brokers[id]
	if broker.full {
		return float64(broker.held) / float64(len(recent.partitions))
	}
	return float64(broker.fetches)
}

// stuck returns the partitions that have had only empty answers for so long.
func (s *starvation) stuck(now time.Time, longerThan time.Duration) (partitions []record.Partition) {
	for name, p := range s.watched {
		if p.starved && now.Sub(p.since) > longerThan {
			partitions = append(partitions, name)
		}
	}
	return partitions
}
