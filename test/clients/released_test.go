package clients

import (
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// The first release has only Receive and the unary calls.
func TestFirstRelease(t *testing.T) {
	released := bed.Released(t)
	bed.Parallel(t)
	for _, test := range []struct {
		name       string
		partitions int
		run        func(*service)
	}{
		{"partition order", 2, func(s *service) { s.workOffMixedJobs("partition") }},
		{"key order", 2, func(s *service) { s.workOffMixedJobs("key") }},
		{"slow handler", 2, func(s *service) { s.outlastDeadline("partition") }},
		{"scaling", 3, slowScaling.run},
		{"stop", 1, func(s *service) { s.stopInTheMiddle("partition", syscall.SIGTERM) }},
		{"order that it cannot confirm", 1, (*service).refuseUnsafeOrder},
		{"outputs wait for an upgrade", 1, (*service).upgradeForOutputs},
	} {
		t.Run(test.name, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, test.partitions)
				s.feed.Binary = released
				test.run(s)
			})
		})
	}
}

func (s *service) workOffMixedJobs(ordering string) {
	jobs := keyed(8, mixedJobs(rand.New(rand.NewPCG(1, 2)), 300))
	jobs[9], jobs[14] = job{FailUntilAttempt: never}, job{Reject: "no such item"}
	s.produceToAll(jobs...)
	letters, flags := s.deadLetterAfter(3)
	s.runPod(bed.WithFastRetries(append(flags, "--ordering", ordering, "--max-batch", "10")...)...).finish()
	s.wantFlawless(ordering)
	bed.WantEqual(s.t, "dead letters", s.feed.Broker.Ends(letters)[0], 4)
}

func (s *service) refuseUnsafeOrder() {
	s.produce(0, job{})
	p := s.newPod().startSidecar("--max-open-batches", "2")
	p.startApp().wantFatal("--max-open-batches")
	p.sidecar.Stop()
	p.startSidecar("--ordering", "none").startApp("--require-ordering", "key").wantFatal("ordering")
	p.sidecar.Stop()
	p.startSidecar().startApp("--require-ordering", "key").finish()
	s.wantFlawless("partition")
}

func (s *service) upgradeForOutputs() {
	topic := s.feed.Broker.Topic(1)
	s.produce(0, job{}, job{Outputs: []output{{topic, "key", 1}}}, job{})
	letters, flags := s.deadLetterAfter(1)
	p := s.runPod(bed.WithFastRetries(flags...)...)
	s.waitFor(3, func(e event) bool { return started(e) && e.Offset == 1 })
	p.sidecar.Stop()
	bed.WantEqual(s.t, "the commit", s.feed.Committed(0), 1)

	s.feed.Binary = ""
	p.startSidecar(append(flags, "--publish-topic", topic)...).finish()
	s.wantOutputs(topic)
	bed.WantDeadLetters(s.t, s.feed, letters)
}
