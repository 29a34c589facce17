package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

const simulatedRecords = 60

// simulation is a scheduler, and a model of the sidecar for one partition. Messages
// travel slowly, handlers fail, outputs are refused, and the stream breaks.
type simulation struct {
	*harness
	random  *rand.Rand
	down    []*wire.Response
	up      []wire.Verdict
	running []*Job

	batches map[string][]int64
	// openIn is the batch in which each record is out, if any.
	openIn        [simulatedRecords]string
	done, handled [simulatedRecords]bool
	// interrupted holds the next batch back until none is open, as after a nack.
	interrupted bool
}

func TestSimulationLosesNothingAndKeepsTheOrder(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := &simulation{
				harness: newHarness(t, seed%2 == 0, 1+int(seed%3)), random: rand.New(rand.NewPCG(seed, 0)), batches: map[string][]int64{},
			}
			actions := []func(){s.sendBatch, s.receive, s.beginJob, s.handle, s.handle, s.send, s.apply, s.passTime, s.sometimesDisturb}
			for steps := 0; slices.Contains(s.done[:], false); steps++ {
				if steps > 50_000 {
					t.Fatalf("stalled at offset %d", slices.Index(s.done[:], false))
				}
				actions[s.random.IntN(len(actions))]()
			}
		})
	}
}

func (s *simulation) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *simulation) sendBatch() {
	follows := s.ordering == partitionOrder && s.openIn != [simulatedRecords]string{}
	if s.interrupted = s.interrupted && follows; s.interrupted {
		return
	}
	id, size := fmt.Sprint(len(s.batches)), 1+s.random.IntN(6)
	for offset := range int64(simulatedRecords) {
		if !s.done[offset] && s.openIn[offset] == "" && len(s.batches[id]) < size {
			s.batches[id], s.openIn[offset] = append(s.batches[id], offset), id
		}
	}
	if offsets := s.batches[id]; offsets != nil {
		batch := s.newBatch(id, 0, offsets...)
		batch.Follows = follows
		s.down = append(s.down, &wire.Response{Batch: batch})
	}
}

func (s *simulation) receive() {
	if len(s.down) > 0 {
		s.Receive(s.down[0])
		s.down = s.down[1:]
	}
}

func (s *simulation) beginJob() {
	job := s.Begin(s.now)
	if job == nil {
		return
	}
	for _, other := range s.running {
		if s.ordering == partitionOrder || len(other.Pending()) > 0 && other.Pending()[0].Offset() == job.Pending()[0].Offset() {
			s.t.Fatalf("%v began beside %v", job.logAttrs(), other.logAttrs())
		}
	}
	s.running = append(s.running, job)
}

func (s *simulation) handle() {
	if len(s.running) == 0 {
		return
	}
	job := s.running[s.random.IntN(len(s.running))]
	if len(job.Pending()) == 0 || job.failure != nil {
		s.running = without(s.running, job)
		s.Finish(job, s.now)
		return
	}
	offset := job.Pending()[0].Offset()
	if missing := slices.Index(s.handled[:offset], false); s.ordering == partitionOrder && missing >= 0 {
		s.t.Fatalf("offset %d is handled before %d", offset, missing)
	}
	switch {
	case s.oneIn(10):
		job.Fail(&Failure{})
		return
	case s.oneIn(20):
		job.Fail(&Failure{Reject: true})
	case s.oneIn(4):
		job.Succeed([]wire.Output{invoice})
	default:
		job.Succeed(nil)
	}
	s.handled[offset] = true
}

func (s *simulation) send() {
	if v := s.NextVerdict(); v != nil {
		s.up = append(s.up, *v)
		s.Sent()
	}
}

func (s *simulation) apply() {
	if len(s.up) == 0 {
		return
	}
	v, result := s.up[0], &wire.Result{VerdictID: s.up[0].ID}
	s.up = s.up[1:]
	if v.ID != 0 {
		s.down = append(s.down, &wire.Response{Result: result})
	}
	if (v.Verb == wire.AckAndPublish || v.Verb == wire.Reject) && s.oneIn(4) {
		result.Code = codes.InvalidArgument
		return
	}
	for _, id := range v.AckIDs {
		batch, record, _ := strings.Cut(id, ".")
		for _, offset := range s.batches[batch] {
			if record == "" || record == fmt.Sprint(offset) {
				s.settle(v.Verb, batch, offset)
			}
		}
	}
}

func (s *simulation) settle(verb wire.Verb, batch string, offset int64) {
	open := s.openIn[offset] == batch
	switch verb {
	case wire.Extend:
		return
	case wire.Nack, wire.Release:
		if open && s.ordering == partitionOrder {
			clear(s.openIn[offset:])
			s.interrupted = true
		}
	default:
		if !s.handled[offset] {
			s.t.Fatalf("offset %d is finished, and was never handled", offset)
		}
		if missing := slices.Index(s.done[:offset], false); s.ordering == partitionOrder && missing >= 0 {
			s.t.Fatalf("offset %d is finished before %d", offset, missing)
		}
		s.done[offset] = true
	}
	if open {
		s.openIn[offset] = ""
	}
}

func (s *simulation) passTime() {
	if s.NeedsTicks() && s.oneIn(5) {
		s.tick(TickInterval)
	}
}

func (s *simulation) sometimesDisturb() {
	switch {
	case s.oneIn(60):
		s.down, s.up = []*wire.Response{{Assigned: notice(0)}}, nil
		clear(s.openIn[:])
		s.Disconnect()
		s.connect()
	case s.oneIn(59):
		s.down = append(s.down, &wire.Response{Revoking: notice(0)})
	}
}
