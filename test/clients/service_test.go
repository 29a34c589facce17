package clients

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

// job is a record. Its value tells the conformance app's handler what to do: sleep, and
// then reject, fail or succeed with outputs.
type job struct {
	SleepMs          int      `json:"sleepMs,omitempty"`
	Reject           string   `json:"reject,omitempty"`
	FailUntilAttempt int      `json:"failUntilAttempt,omitempty"`
	RetryAfterMs     int      `json:"retryAfterMs,omitempty"`
	Outputs          []output `json:"outputs,omitempty"`
	// Padding only makes the record larger.
	Padding string `json:"padding,omitempty"`

	key []byte
}

type output struct {
	Topic string `json:"topic"`
	Key   string `json:"key"`
	JSON  any    `json:"json"`
}

// never is a FailUntilAttempt that no record reaches.
const never = 1_000_000

func (j job) times(n int) []job { return slices.Repeat([]job{j}, n) }

// keyed gives the jobs so many keys in turn.
func keyed(keys int, jobs []job) []job {
	for i := range jobs {
		jobs[i].key = []byte("key-" + strconv.Itoa(i%keys))
	}
	return jobs
}

// service is a topic, a group and the apps that work on them.
type service struct {
	*journal
	t      *testing.T
	client client
	feed   bed.Feed
	// jobs holds all that was produced, by partition and offset.
	jobs [][]job
	// maxAttempts is set by deadLetterAfter.
	maxAttempts int
}

func (c client) newService(t *testing.T, partitions int, topicSettings ...string) *service {
	t.Helper()
	return &service{
		journal: newJournal(t), t: t, client: c, maxAttempts: never,
		feed: bed.Shared(t).Feed(partitions, topicSettings...), jobs: make([][]job, partitions),
	}
}

func (s *service) produce(partition int, jobs ...job) {
	s.t.Helper()
	records := make([]*kgo.Record, len(jobs))
	for i, j := range jobs {
		records[i] = &kgo.Record{Partition: int32(partition), Key: j.key, Value: mustJSON(s.t, j)}
	}
	s.feed.Produce(records...)
	s.jobs[partition] = append(s.jobs[partition], jobs...)
}

func mustJSON(t *testing.T, value any) []byte {
	t.Helper()
	text, err := json.Marshal(value)
	bed.Must(t, err)
	return text
}

func (s *service) produceToAll(jobs ...job) {
	s.t.Helper()
	for partition := range s.jobs {
		s.produce(partition, jobs...)
	}
}

// deadLetterAfter makes a dead-letter topic, and returns it with the sidecar's flags for it.
func (s *service) deadLetterAfter(attempts int) (topic string, flags []string) {
	s.t.Helper()
	s.maxAttempts, topic = attempts, s.feed.Broker.Topic(1)
	return topic, []string{"--dead-letter-topic", topic, "--max-attempts", strconv.Itoa(attempts), "--max-consecutive-dead-letters", "0"}
}

// pod is a conformance app and its sidecar.
type pod struct {
	service *service
	// address is where the app looks for its sidecar.
	address string
	// env holds further variables for the app.
	env     []string
	app     *bed.Process
	sidecar *bed.Sidecar
}

// newPod returns a pod in which nothing runs yet.
func (s *service) newPod() *pod { return &pod{service: s, address: bed.FreeAddr(s.t)} }

// runPod starts a sidecar with the flags, and an app with none.
func (s *service) runPod(flags ...string) *pod {
	s.t.Helper()
	return s.newPod().startSidecar(flags...).startApp()
}

func (p *pod) startSidecar(flags ...string) *pod {
	p.service.t.Helper()
	p.sidecar = p.service.feed.Run(append([]string{"--grpc-listen", p.address}, flags...)...)
	return p
}

func (p *pod) startApp(flags ...string) *pod {
	s := p.service
	s.t.Helper()
	// Nothing listens there, so a client that heeds the proxy gets no record.
	proxy := "http://" + bed.FreeAddr(s.t)
	p.app = bed.Command{
		Binary: "sh", Dir: root,
		Args: slices.Concat([]string{"-c", `exec "$@" >>"$JOURNAL"`, "sh"}, commands[string(s.client)], flags),
		Env: append([]string{
			"JOURNAL=" + s.path, "KAFKA_SIDECAR_ADDRESS=" + p.address, "KAFKA_SIDECAR_TOKEN_FILE=", "KAFKA_SIDECAR_SUBSCRIPTION=",
			"grpc_proxy=" + proxy, "https_proxy=" + proxy, "http_proxy=" + proxy, "no_grpc_proxy=", "no_proxy=",
		}, p.env...),
	}.Start(s.t)
	return p
}

// finish waits until all is committed, and stops the app.
func (p *pod) finish() {
	p.service.t.Helper()
	p.service.feed.WaitLagZero()
	p.app.Stop()
}

// waitForLog waits until the app has logged something.
func (p *pod) waitForLog(about string) {
	p.service.t.Helper()
	bed.Eventually(p.service.t, "a log line about "+about, func() bool { return p.app.Stderr() != "" })
}

// wantFatal expects the app to end by itself, with an error that holds the parts.
func (p *pod) wantFatal(parts ...string) {
	p.service.t.Helper()
	p.app.WaitExit(1)
	bed.WantOutput(p.service.t, p.app.Stderr(), parts...)
}
