package chaos

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/app"
	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// collect completes the history once every process has ended.
func (r *run) collect() {
	h := &r.history
	r.scan(r.deadLetterTopic(), nil, r.ends(r.deadLetterTopic(), 1), func(letter *kgo.Record) {
		h.DeadLetters = append(h.DeadLetters, check.DeadLetter{At: letter.Timestamp.Sub(r.epoch), Number: app.Number(letter.Value), Offset: letter.Offset})
	})
	paths, err := filepath.Glob(filepath.Join(r.dir, "*.events"))
	bed.Must(r.t, err)
	for _, path := range paths {
		deliveries, err := app.ReadEvents(path)
		bed.Must(r.t, err)
		h.Deliveries = append(h.Deliveries, deliveries...)
	}
	for _, p := range r.pods {
		for _, life := range p.sidecars {
			r.readLog(p.id, life)
			if life.endedBy != syscall.SIGKILL {
				h.Exits = append(h.Exits, check.Exit{
					At: life.endedAt, Pod: p.id, Code: life.cmd.ProcessState.ExitCode(), Asked: life.endedBy != 0, Output: endOfOutput(life),
				})
			}
		}
		for _, life := range p.apps {
			if life.endedBy == 0 {
				r.t.Errorf("an app ended by itself:\n%s", endOfOutput(life))
			}
		}
	}
}

// readCommits reads the coordinator's own log, which has every commit and its time.
func (r *run) readCommits() (commits []check.Commit) {
	r.scan(offsetsTopic, r.firstCommit, r.ends(offsetsTopic, 1), func(record *kgo.Record) {
		var key kmsg.OffsetCommitKey
		var value kmsg.OffsetCommitValue
		// Higher versions of the key are the group's other records.
		if key.ReadFrom(record.Key) != nil || key.Version > 1 || key.Group != r.group || record.Value == nil {
			return
		}
		bed.Must(r.t, value.ReadFrom(record.Value))
		tp := r.topics[slices.IndexFunc(r.topics, func(tp *topic) bool { return tp.name == key.Topic })]
		log := tp.log(key.Partition)
		// Kafka takes a commit by the topic's name, so only the metadata tells the generations apart.
		if log.Generation = slices.IndexFunc(tp.ids, func(id string) bool { return strings.Contains(value.Metadata, id) }); log.Generation < 0 {
			r.t.Errorf("the commit of %v at %d names none of the topic's ids %v: %q", log.Partition, value.Offset, tp.ids, value.Metadata)
		}
		commits = append(commits, check.Commit{At: time.UnixMilli(value.CommitTimestamp).Sub(r.epoch), Log: log, Offset: value.Offset})
	})
	return commits
}

type logLine struct {
	Time       time.Time `json:"time"`
	Message    string    `json:"msg"`
	Partitions string    `json:"partitions"`
	Topic      string    `json:"topic"`
	Partition  int32     `json:"partition"`
	Cause      string    `json:"cause"`
	Old        int64     `json:"old_offset"`
	New        int64     `json:"new_offset"`
	Repeated   int       `json:"repeated"`
}

var partitionName = regexp.MustCompile(`([\w-]+)/(\d+)`)

// readLog finds the recoveries and tenures of one life of a sidecar.
func (r *run) readLog(pod int, life *process) {
	text, err := os.ReadFile(life.output)
	bed.Must(r.t, err)
	if report := bed.Crash(string(text)); report != "" {
		r.t.Errorf("%s shows a crash:\n%s", life.output, report)
	}
	h, held := &r.history, map[check.Partition]check.Time{}
	end := func(p check.Partition, at check.Time, orderly bool) {
		if from, ok := held[p]; ok {
			h.Tenures = append(h.Tenures, check.Tenure{From: from, To: at, Pod: pod, Partition: p, Orderly: orderly})
			delete(held, p)
		}
	}
	for raw := range strings.Lines(string(text)) {
		line := logLine{Old: -1}
		if json.Unmarshal([]byte(raw), &line) != nil {
			continue
		}
		at := line.Time.Sub(r.epoch)
		if line.Message == "recovery" {
			p := check.Partition{Topic: line.Topic, Index: line.Partition}
			h.Recoveries = append(h.Recoveries, check.Recovery{At: at, Pod: pod, Partition: p, Cause: line.Cause, Old: line.Old, New: line.New})
		}
		if !strings.HasPrefix(line.Message, "partitions ") || line.Repeated > 0 {
			continue
		}
		for _, match := range partitionName.FindAllStringSubmatch(line.Partitions, -1) {
			index, _ := strconv.ParseInt(match[2], 10, 32) // The pattern admits only digits.
			p := check.Partition{Topic: match[1], Index: int32(index)}
			// A warning that repeats is not logged again, so an assignment also ends a tenure.
			end(p, at, line.Message == "partitions released")
			if line.Message == "partitions assigned" {
				held[p] = at
			}
		}
	}
	for p := range held {
		end(p, life.endedAt, false)
	}
}

// showStatus asks the sidecars of a group that has stalled for their own account.
func (r *run) showStatus() {
	for _, p := range r.pods {
		status, err := p.status()
		for _, s := range status.GetSubscriptions() {
			s.Recoveries = nil
		}
		r.t.Logf("status of pod %d (error: %v): %v", p.id, err, status)
	}
}

func endOfOutput(p *process) string {
	text, err := os.ReadFile(p.output)
	if err != nil {
		return err.Error()
	}
	lines := slices.Collect(strings.Lines(string(text)))
	// A crash says what matters first.
	if crash := slices.IndexFunc(lines, func(line string) bool { return !strings.HasPrefix(line, "{") }); crash >= 0 {
		return strings.Join(lines[max(crash-3, 0):min(crash+25, len(lines))], "")
	}
	return strings.Join(lines[max(len(lines)-6, 0):], "")
}
