package test

import (
	"bytes"
	"context"
	"crypto/rand"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/kafkasidecar/kafka-sidecar/api/gen/kafkasidecar/v1"
	"github.com/kafkasidecar/kafka-sidecar/test/bed"
)

func letterHeader(letter *kgo.Record, key string) string {
	for _, h := range slices.Backward(letter.Headers) {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}

// wantDeadLetters expects the topic to hold the records of exactly these offsets.
func wantDeadLetters(t *testing.T, feed bed.Feed, topic string, want ...int64) []*kgo.Record {
	t.Helper()
	letters := feed.Broker.ReadAll(topic)
	var offsets []int64
	for _, letter := range letters {
		offset, err := strconv.ParseInt(letterHeader(letter, "sidecar-offset"), 10, 64)
		bed.Must(t, err)
		offsets = append(offsets, offset)
	}
	wantSame(t, "dead letters", offsets, want...)
	return letters
}

// waitBlockedAt waits until the status blames the offset, in words that hold the parts.
func waitBlockedAt(sidecar *bed.Sidecar, offset int64, parts ...string) {
	sidecar.WaitPartition("a block that mentions "+strings.Join(parts, ", "), func(p *pb.PartitionStatus) bool {
		return p.GetState() == pb.PartitionStatus_STATE_BLOCKED && p.GetBlocked() != nil && p.GetBlocked().GetOffset() == offset &&
			bed.ContainsAll(strings.ToLower(p.GetReason()+p.GetBlocked().GetLastError()), parts...)
	})
}

func incompressible(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.Read(value)
	return value
}

func TestDeadLetterFollowsTheLastAttempt(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport podTransport) {
		feed := bed.Shared(t).Feed(1)
		feed.Fill(0, 5)
		dead := feed.Broker.Topic(1)
		service := newService(t, failingAt(2, appFails))
		service.pod(transport, feed, withFastRetries("--dead-letter-topic", dead, "--max-attempts", "3")...)

		feed.WaitCommit(0, 5)
		wantSame(t, "tried offsets", offsetsIn(service.tries()), 0, 1, 2, 2, 2, 3, 4)
		wantSame(t, "attempts", service.attemptsAt(2), 1, 2, 3)
		letter := wantDeadLetters(t, feed, dead, 2)[0]
		for key, want := range map[string]string{
			"sidecar-topic": feed.Topic, "sidecar-partition": "0", "sidecar-group": feed.Group,
			"sidecar-record-id": service.tries()[2].ID, "sidecar-attempts": "3",
		} {
			if got := letterHeader(letter, key); got != want {
				t.Errorf("%s is %q, want %q", key, got, want)
			}
		}
		want := map[podTransport]string{overStream: "out of stock", overWebhook: "500"}[transport]
		if reason := letterHeader(letter, "sidecar-reason"); !strings.Contains(reason, want) {
			t.Errorf("the reason is %q, want %q in it", reason, want)
		}
	})
}

func TestDeadLetterIsTheRecordByteForByte(t *testing.T) {
	t.Parallel()
	feed := bed.Shared(t).Feed(1)
	// More than the guard's limit, from which Reject is exempt.
	sent := append(awkwardRecords(), awkwardRecords()...)
	feed.Produce(sent...)
	dead := feed.Broker.Topic(1)
	newService(t, func(context.Context, bed.Delivery) podOutcome { return appRefuses }).pod(overStream, feed, "--dead-letter-topic", dead)

	feed.WaitLagZero()
	for i, letter := range wantDeadLetters(t, feed, dead, bed.Span(0, int64(len(sent)))...) {
		own := slices.DeleteFunc(slices.Clone(letter.Headers), func(h kgo.RecordHeader) bool { return strings.HasPrefix(h.Key, "sidecar-") })
		sameHeaders := slices.EqualFunc(own, sent[i].Headers, func(a, b kgo.RecordHeader) bool { return reflect.DeepEqual(a, b) })
		if !sameHeaders || !reflect.DeepEqual(letter.Key, sent[i].Key) || !reflect.DeepEqual(letter.Value, sent[i].Value) {
			t.Errorf("record %d became key %.20q, value %#v, headers %#v", i, letter.Key, letter.Value, own)
		}
	}
}

func TestDeadLetterAttemptsOutlastThePollInterval(t *testing.T) {
	t.Parallel()
	feed := bed.Shared(t).Feed(1)
	feed.Fill(0, 1)
	dead := feed.Broker.Topic(1)
	sidecar := feed.Run("--dead-letter-topic", dead, "--max-attempts", "3", "-X", "max.poll.interval.ms=10000")
	app := sidecar.Stream(bed.Script{})

	for range 3 {
		_, err := app.Client.Nack(bed.Context(t), &pb.NackRequest{AckIds: []string{app.NextBatch().GetAckId()}, Delay: durationpb.New(6 * time.Second)})
		bed.Must(t, err)
	}
	feed.WaitCommit(0, 1)
	wantDeadLetters(t, feed, dead, 0)
	if rebalances := sidecar.Status().GetTotals().GetRebalances(); app.Count() != 3 || rebalances != 1 {
		t.Fatalf("%d deliveries and %d rebalances, want 3 and the first", app.Count(), rebalances)
	}
}

func TestDeadLetterAttemptsSurviveAKill(t *testing.T) {
	t.Parallel()
	feed := bed.Shared(t).Feed(1)
	feed.Fill(0, 2)
	dead := feed.Broker.Topic(1)
	args := withFastRetries("--dead-letter-topic", dead, "--max-attempts", "3", "--partitions", "0", "--ordering", "none")
	sidecar := feed.Run(args...)
	app := sidecar.Stream(bed.Script{})
	app.Nack("first", app.WaitDeliveries(2)[0].AckID)
	app.Nack("second", app.WaitDeliveries(3)[2].AckID)
	app.AckAndCommit(app.Deliveries()[1].AckID)
	sidecar.Kill()

	service := newService(t, failingAt(0, appFails))
	service.pod(overStream, feed, args...)
	feed.WaitCommit(0, 2)
	wantSame(t, "attempts after the restart", service.attemptsAt(0), 3)
	wantDeadLetters(t, feed, dead, 0)
}

func TestDeadLetterTopicThatIsMissingHoldsTheCommit(t *testing.T) {
	t.Parallel()
	eachTransport(t, func(t *testing.T, transport podTransport) {
		feed := bed.Shared(t).Feed(1)
		feed.Fill(0, 5)
		dead := bed.Name(t, "dead")
		pod := newService(t, failingAt(2, appRefuses)).pod(transport, feed, "--dead-letter-topic", dead)

		waitBlockedAt(pod.Sidecar, 2, dead, "exist")
		wantCommitStays(t, feed, 2)
		feed.Broker.CreateTopic(dead, 1)
		feed.WaitCommit(0, 5)
		wantDeadLetters(t, feed, dead, 2)
	})
}

func TestDeadLetterTopicThatIsTooSmallHoldsTheCommit(t *testing.T) {
	t.Parallel()
	feed := bed.Shared(t).Feed(1)
	value := incompressible(990_000)
	feed.Produce(&kgo.Record{Value: value})
	dead := feed.Broker.Topic(1, "max.message.bytes=500000")
	sidecar := feed.Run("--dead-letter-topic", dead)
	app := sidecar.Stream(bed.Script{})

	app.Reject(strings.Repeat("stack frame\n", 170_000), app.NextBatch().GetAckId())
	waitBlockedAt(sidecar, 0, dead, "max.message.bytes")
	wantCommitStays(t, feed, 0)

	_, err := feed.Broker.Admin.AlterTopicConfigs(bed.Context(t), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("1000000")}}, dead)
	bed.Must(t, err)
	feed.WaitCommit(0, 1)
	letter := wantDeadLetters(t, feed, dead, 0)[0]
	reason := letterHeader(letter, "sidecar-reason")
	if !bytes.Equal(letter.Value, value) || len(reason) > 1024 || !strings.HasPrefix(reason, "stack frame") {
		t.Fatalf("the dead letter has %d bytes and a reason of %d: %.40q", len(letter.Value), len(reason), reason)
	}
}

func TestDeadLetterTopicThatIsForbiddenHoldsTheCommit(t *testing.T) {
	t.Parallel()
	bed.NeedKafka(t)
	broker := bed.Private(t, bed.BrokerOptions{
		Listeners: map[string]string{"SASL": "SASL_PLAINTEXT"},
		Properties: map[string]string{
			"authorizer.class.name":                      "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                                "User:ANONYMOUS",
			"allow.everyone.if.no.acl.found":             "true",
			"listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
			"listener.name.sasl.plain.sasl.jaas.config":  `org.apache.kafka.common.security.plain.PlainLoginModule required user_app="test-password";`,
		},
	})
	feed, dead := broker.Feed(1), broker.Topic(1)
	allow := func(operation kadm.ACLOperation) {
		acl := kadm.NewACLs().Topics(dead).ResourcePatternType(kadm.ACLPatternLiteral).Allow("User:app").Operations(operation)
		_, err := broker.Admin.CreateACLs(bed.Context(t), acl)
		bed.Must(t, err)
	}
	allow(kadm.OpDescribe)
	feed.Fill(0, 5)
	sidecar := bed.Run(t, "--brokers", broker.Listener("SASL"), "--group", feed.Group, "--topic", feed.Topic,
		"--start", "earliest", "--dead-letter-topic", dead, "--max-open-batches", "5",
		"-X", "security.protocol=sasl_plaintext", "-X", "sasl.mechanism=PLAIN", "-X", "sasl.username=app", "-X", "sasl.password=test-password")
	app := sidecar.Stream(bed.Script{})
	ids := ackIDsOf(app.WaitDeliveries(5)...)
	app.Reject("no such order", ids[2])
	app.Ack(slices.Delete(ids, 2, 3)...)

	waitBlockedAt(sidecar, 2, dead, "write")
	wantCommitStays(t, feed, 2)
	allow(kadm.OpWrite)
	feed.WaitCommit(0, 5)
	wantDeadLetters(t, feed, dead, 2)
}
