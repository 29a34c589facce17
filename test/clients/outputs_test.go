package clients

import (
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// numberedOutputs returns n jobs, of which each has no output, one or two. The outputs
// have the key, and count from 0.
func numberedOutputs(topic, key string, n int) []job {
	jobs, next := make([]job, n), 0
	for i := range jobs {
		for range (i + 1) % 3 {
			jobs[i].Outputs = append(jobs[i].Outputs, output{topic, key, next})
			next++
		}
	}
	return jobs
}

// wantOutputs expects the topic to hold the outputs of every job that can succeed, once
// and in each key's order.
func (s *service) wantOutputs(topic string) {
	s.t.Helper()
	got, want := map[string][]string{}, map[string][]string{}
	for _, r := range s.feed.Broker.ReadCommitted(topic) {
		got[string(r.Key)] = append(got[string(r.Key)], string(r.Value))
	}
	for _, jobs := range s.jobs {
		for _, j := range jobs {
			for _, o := range j.Outputs {
				if o.Topic == topic && j.FailUntilAttempt != never {
					want[o.Key] = append(want[o.Key], string(mustJSON(s.t, o.JSON)))
				}
			}
		}
	}
	bed.WantEqual(s.t, "outputs", got, want)
}

func TestOutputsAreWrittenOnceAndInOrder(t *testing.T) {
	bed.Parallel(t)
	for _, ordering := range []string{"partition", "key"} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, 2)
				topic := s.feed.Broker.Topic(1)
				for partition := range s.jobs {
					jobs := keyed(1, numberedOutputs(topic, strconv.Itoa(partition), 60))
					jobs[10].FailUntilAttempt, jobs[19].FailUntilAttempt, jobs[30].FailUntilAttempt = 2, 3, never
					s.produce(partition, jobs...)
				}
				_, flags := s.deadLetterAfter(3)
				s.runPod(bed.WithFastRetries(append(flags, "--ordering", ordering, "--max-batch", "10", "--publish-topic", topic)...)...).finish()
				s.wantFlawless(ordering)
				s.wantOutputs(topic)
			})
		})
	}
}

func TestOutputsAreWrittenExactlyOnceThroughAKill(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1)
		topic := s.feed.Broker.Topic(1)
		jobs := numberedOutputs(topic, "key", 300)
		for i := range jobs {
			jobs[i].SleepMs = 5
		}
		s.produce(0, jobs...)
		flags := []string{"--publish-topic", topic, "--exactly-once", "--partitions", "0"}
		p := s.runPod(flags...)
		bed.Eventually(t, "a commit", func() bool { return s.feed.Committed(0) > 0 })
		p.sidecar.Kill()
		p.startSidecar(flags...).finish()
		s.wantAllHandledInTurn("partition")
		s.wantOutputs(topic)
	})
}

func TestRefusedOutputFailsOnlyItsOwnRecord(t *testing.T) {
	bed.Parallel(t)
	for _, ordering := range []string{"partition", "none"} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, 1)
				topic := s.feed.Broker.Topic(1)
				jobs := numberedOutputs(topic, "key", 30)
				for i, j := range jobs {
					if ordering == "none" {
						for n := range j.Outputs {
							j.Outputs[n].Key = strconv.Itoa(i)
						}
					}
				}
				jobs[13].Outputs = []output{{"forbidden", "key", 0}}
				s.produce(0, jobs...)
				letters, flags := s.deadLetterAfter(2)
				p := s.runPod(bed.WithFastRetries(append(flags, "--ordering", ordering, "--max-batch", "10", "--publish-topic", topic)...)...)
				p.finish()

				letter := bed.WantDeadLetters(t, s.feed, letters, 13)[0]
				bed.WantOutput(t, bed.LetterHeader(letter, "sidecar-reason"), "--publish-topic")
				bed.WantOutput(t, p.app.Stderr(), "--publish-topic")
				s.wantOutputs(topic)
			})
		})
	}
}

// One record is larger than gRPC's default limit, and the others' outputs are together
// larger than a call may be.
func TestLargeRecordsAndOutputs(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1, "max.message.bytes=33554432")
		topic := s.feed.Broker.Topic(1)
		s.feed.Broker.Client = s.feed.Broker.NewClient(kgo.ProducerBatchMaxBytes(32 << 20))
		s.produce(0, job{Padding: strings.Repeat("x", 6<<20)})
		s.produce(0, job{Outputs: []output{{topic, "key", strings.Repeat("y", 900<<10)}}}.times(12)...)
		s.runPod("--publish-topic", topic, "--memory", "256MiB").finish()
		s.wantFlawless("partition")
		bed.WantEqual(t, "outputs", s.feed.Broker.Ends(topic)[0], 12)
	})
}
