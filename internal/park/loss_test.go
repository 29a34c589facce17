package park

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func wantLoss(t *testing.T, what string, err error, sign string) {
	t.Helper()
	_, lost := errors.AsType[*LossError](err)
	if sign == "" && err != nil || sign != "" && (!lost || !strings.Contains(err.Error(), sign)) {
		t.Errorf("%s: got %v, want the sign %q", what, err, sign)
	}
}

func TestWhatShowsALossInTheLog(t *testing.T) {
	mark := record.ParkedMark{TopicID: "id", First: 10, Last: 20, Epoch: 3}
	for _, c := range []struct {
		id       string
		log      record.Log
		epochEnd int64
		sign     string
	}{
		{"id", record.Log{Start: 10, End: 21, Epoch: 3}, 0, ""},
		{"id", record.Log{End: 30, Epoch: 4}, 21, ""},
		{"id", record.Log{End: 30, Epoch: 4}, -1, ""},
		{"id", record.Log{End: 30, Epoch: record.NoEpoch}, 0, ""},
		{"other", record.Log{End: 30, Epoch: 3}, 0, "made again"},
		{"id", record.Log{Start: 11, End: 30, Epoch: 3}, 0, "starts at offset 11"},
		{"id", record.Log{End: 20, Epoch: 3}, 0, "ends at offset 20"},
		{"id", record.Log{End: 30, Epoch: 4}, 20, "cut at offset 20"},
		{"id", record.Log{End: 30, Epoch: 0}, 0, "back at leader epoch 0"},
	} {
		err := Extent{TopicID: c.id, Log: c.log}.Check(mark, func(int32) (int64, error) { return c.epochEnd, nil })
		wantLoss(t, fmt.Sprintf("%+v", c), err, c.sign)
	}
}

// Without topic ids and epochs, only the records can show that the log is another.
func TestAnotherRecordInTheLastCopysPlaceShowsALoss(t *testing.T) {
	f := newFixture(t)
	f.parkKeys("aa")
	mark := f.index.Mark()
	wantLoss(t, "as written", f.scan(mark).Check(), "")
	f.topic[1].Key = []byte("another/key")
	wantLoss(t, "replaced", f.scan(mark).Check(), "offset 1")
	f.topic = f.topic[:1]
	wantLoss(t, "compacted away", f.scan(mark).Check(), "")
}

// The last copy may have gone to a new log, which others had grown past the one before it.
func TestAnotherRecordInTheFirstCopysPlaceShowsALoss(t *testing.T) {
	copyOf := func(topic string, partition int32) record.Record {
		c := Copy{ID: ID{Partition: partition}, Topic: topic}
		return record.Record{Key: Key("g", c.ID), Value: c.Encode(Key("g", c.ID))}
	}
	for name, other := range map[string]record.Record{
		"another partition's": copyOf(source.Topic, 1),
		"another topic's":     copyOf("refunds", 0),
		"a tombstone":         {Key: Key("g", ID{})},
	} {
		f := newFixture(t)
		f.parkKeys("aa")
		f.topic[0] = other
		wantLoss(t, name, f.scan(f.index.Mark()).Check(), "offset 0")
	}
}

func TestACopyThatCannotBeReadIsALossUntilItHasATombstone(t *testing.T) {
	f := newFixture(t)
	f.parkKeys("ab")
	f.topic[0].Value[20]++
	wantLoss(t, "damaged", f.scan(nil).Check(), "at offset 0 of retries/0 cannot be read: it is damaged")
	f.restart(2)
	equal(t, "written once the loss is accepted", f.write(), []string{"tombstone 0"})
	found := f.scan(nil)
	wantLoss(t, "afterwards", found.Check(), "")
	equal(t, "left", found.Len(), 1)
}

func TestAcceptingALossDeletesNoCopyOfAnotherTopic(t *testing.T) {
	other := record.Partition{Topic: "refunds"}
	for name, c := range map[string]struct {
		logIDs  map[record.Partition]string
		sign    string
		deleted int
	}{
		"another topic's": {map[record.Partition]string{source: "first", other: "id"}, "", 0},
		"of a former log": {map[record.Partition]string{source: "first", other: "later id"}, "may be of any of the group's topics", 1},
	} {
		f := newFixture(t)
		f.topic = []record.Record{{Key: Key("g", ID{Log: logOf(other, "id")}), Value: []byte("damaged")}}
		scan := NewScan("g", f.extent())
		found := scan.Want(source, nil)
		scan.Add(f.topic)
		scan.Attribute(func() map[record.Partition]string { return c.logIDs })
		wantLoss(t, name, found.Check(), c.sign)
		f.index = NewIndex(Rules{Group: "g", Source: source, LogID: f.logID}, found, 0)
		equal(t, name+", tombstones", len(f.write()), c.deleted)
	}
}

func TestALaterVersionIsNamedBeforeDamage(t *testing.T) {
	f := newFixture(t)
	f.parkKeys("ab")
	f.topic[0].Value[20]++
	later := &f.topic[1]
	body := later.Value[:len(later.Value)-crc32.Size]
	body[len(magic)]++
	later.Value = binary.BigEndian.AppendUint32(body, checksum(later.Key, body))
	wantLoss(t, "the cause", f.scan(nil).Check(), "its version is 2")
	wantLoss(t, "the count", f.scan(nil).Check(), "1 more")
}
