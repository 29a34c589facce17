package clients

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func TestOrderHoldsWhileHandlersRunSideBySide(t *testing.T) {
	bed.Parallel(t)
	// In the looser orders one partition must be enough to fill the concurrency.
	for ordering, partitions := range map[string]int{"partition": 6, "key": 1, "none": 1} {
		t.Run(ordering, func(t *testing.T) {
			eachClient(t, func(t *testing.T, c client) {
				s := c.newService(t, partitions)
				// Slow records keep the handlers busy while the other partitions start.
				s.produceToAll(keyed(8, job{SleepMs: 100}.times(8))...)
				s.produceToAll(job{key: nil}, job{key: []byte{}})
				random := rand.New(rand.NewPCG(1, 2))
				for partition := range partitions {
					s.produce(partition, keyed(8, mixedJobs(random, 3000/partitions))...)
				}

				s.newPod().startSidecar(bed.WithFastRetries("--ordering", ordering, "--max-batch", "50")...).
					startApp("--concurrency", "4").finish()
				s.wantFlawless(ordering)
				bed.WantEqual(t, "most handlers at once", mostAtOnce(s.events()), 4)
				if first := s.events()[0]; first.Topic != s.feed.Topic || first.ID == "" {
					t.Errorf("a record has the topic %q and the id %q", first.Topic, first.ID)
				}
			})
		})
	}
}

// mixedJobs returns jobs of which most succeed at once. A few take a moment or fail first.
func mixedJobs(random *rand.Rand, n int) []job {
	jobs := make([]job, n)
	for i := range jobs {
		if random.IntN(20) == 0 {
			jobs[i].SleepMs = 1 + random.IntN(5)
		}
		if random.IntN(100) == 0 {
			jobs[i].FailUntilAttempt = 2 + random.IntN(2)
		}
	}
	return jobs
}

func TestDemandedOrderingIsMetOrFatal(t *testing.T) {
	eachClient(t, func(t *testing.T, c client) {
		s := c.newService(t, 1)
		s.produce(0, job{})
		p := s.newPod().startSidecar("--ordering", "key")
		p.startApp("--require-ordering", "partition").wantFatal("--ordering", "partition")
		bed.WantEqual(t, "events", len(s.events()), 0)

		for _, enough := range strings.Fields("key none") {
			s.produce(0, job{})
			p.startApp("--require-ordering", enough).finish()
		}
		s.wantFlawless("key")
	})
}
