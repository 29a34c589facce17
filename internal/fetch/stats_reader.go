package fetch

import (
	"errors"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// readerStats is what the reader uses of librdkafka's statistics. Counts are totals
// since the client was made.
type readerStats struct {
	traffic
	brokers map[int32]brokerStats
	// partitions holds those that are assigned.
	partitions map[record.Partition]partitionStats
}

type brokerStats struct {
	// ID is negative for a bootstrap address and for the group's coordinator.
	ID        int32 `json:"nodeid"`
	WireBytes int64 `json:"rxbytes"`
	// RoundTrip is in microseconds. It and Throttle cover the time since the last statistics.
	RoundTrip struct {
		Min   int64 `json:"min"`
		Max   int64 `json:"max"`
		Sum   int64 `json:"sum"`
		Count int64 `json:"cnt"`
	} `json:"rtt"`
	Throttle struct {
		Max int64 `json:"max"`
	} `json:"throttle"`
	Requests struct {
		Fetch int64 `json:"Fetch"`
	} `json:"req"`
}

type partitionStats struct {
	Number        int32 `json:"partition"`
	Broker        int32 `json:"broker"`
	LeaderEpoch   int32 `json:"leader_epoch"`
	State         string
	QueuedRecords int64
	// QueuedBytes counts only values.
	QueuedBytes int64
	Next        int64 `json:"next_offset"`
	// End is the log's end at the client's isolation level, as of the last response.
	End int64 `json:"ls_offset"`
}

func (p partitionStats) lags() bool { return p.Next >= 0 && p.Next < p.End }

// traffic is what the client has received.
type traffic struct {
	WireBytes   int64
	Records     int64
	RecordBytes int64
}

func (t traffic) since(before traffic) traffic {
	return traffic{t.WireBytes - before.WireBytes, t.Records - before.Records, t.RecordBytes - before.RecordBytes}
}

// memory is what the records took in librdkafka's queues.
func (t traffic) memory() int64 { return t.RecordBytes + t.Records*nativeOverhead }

// readerStatsJSON is readerStats as librdkafka writes it. It has a pointer for each field
// whose zero value would understate the memory in use, so that its absence shows.
type readerStatsJSON struct {
	WireBytes   *int64                 `json:"rx_bytes"`
	Records     *int64                 `json:"rxmsgs"`
	RecordBytes *int64                 `json:"rxmsg_bytes"`
	Brokers     map[string]brokerStats `json:"brokers"`
	Topics      map[string]struct {
		Partitions map[string]struct {
			partitionStats
			FetchState *string `json:"fetch_state"`
			QueueCount *int64  `json:"fetchq_cnt"`
			QueueSize  *int64  `json:"fetchq_size"`
		} `json:"partitions"`
	} `json:"topics"`
}

func parseReaderStats(text string) (readerStats, error) {
	var raw readerStatsJSON
	if err := decodeStats(text, &raw); err != nil {
		return readerStats{}, err
	}
	if raw.WireBytes == nil || raw.Records == nil || raw.RecordBytes == nil || raw.Topics == nil {
		return readerStats{}, errors.New("rx_bytes, rxmsgs, rxmsg_bytes or topics is missing")
	}
	stats := readerStats{
		traffic: traffic{WireBytes: *raw.WireBytes, Records: *raw.Records, RecordBytes: *raw.RecordBytes},
		brokers: map[int32]brokerStats{}, partitions: map[record.Partition]partitionStats{},
	}
	for _, broker := range raw.Brokers {
		if broker.ID >= 0 {
			stats.brokers[broker.ID] = broker
		}
	}
	for name, topic := range raw.Topics {
		for _, p := range topic.Partitions {
			if p.FetchState == nil || p.QueueCount == nil || p.QueueSize == nil {
				return readerStats{}, errors.New("fetch_state, fetchq_cnt or fetchq_size is missing")
			}
			p.State, p.QueuedRecords, p.QueuedBytes = *p.FetchState, *p.QueueCount, *p.QueueSize
			if p.State != "none" && p.State != "stopped" {
				stats.partitions[record.Partition{Topic: name, Number: p.Number}] = p.partitionStats
			}
		}
	}
	return stats, nil
}

// idleFilter passes over most of the statistics of an idle reader, whose parsing
// would be half of what an idle sidecar costs. Once all queues are empty, the next
// record causes a wake-up, so idleness can be told without the statistics.
type idleFilter struct {
	// records is the total in the last statistics that were parsed, and idle says
	// that those showed no record that was new, queued or still to be fetched.
	records int64
	idle    bool
	skipped int
}

// skips tells whether statistics need not be parsed. It takes whether a queue has woken
// up since the last.
func (f *idleFilter) skips(wokenUp bool) bool {
	const mostInARow = 4
	if !f.idle || wokenUp || f.skipped == mostInARow {
		return false
	}
	f.skipped++
	return true
}

// parsed records the statistics that were not skipped.
func (f *idleFilter) parsed(stats readerStats) {
	*f = idleFilter{records: stats.Records, idle: stats.Records == f.records}
	for _, p := range stats.partitions {
		f.idle = f.idle && p.QueuedRecords == 0 && !p.lags()
	}
}
