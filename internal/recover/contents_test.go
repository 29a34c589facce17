package recover

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func checkpointAt(term, offset int64, traits ...trait) change {
	return change{key{kind: kindCheckpoint, partition: refunds, term: term}, &entry{Position: (*storedPosition)(position(offset, traits...)), Final: true}}
}

// originOf lists refunds/3 at the offset: undecided with Unknown, and not at all with none.
func originOf(writer, selector string, offset ...int64) change {
	partitions := map[int32]*storedPosition{}
	for _, at := range offset {
		if partitions[refunds.Number] = nil; at != Unknown {
			partitions[refunds.Number] = (*storedPosition)(position(at))
		}
	}
	return change{key{kind: kindOrigin, writer: writer}, &entry{Selectors: []string{selector}, Topics: map[string]map[int32]*storedPosition{"refunds": partitions}}}
}

// garbled keeps the key and makes the value one that cannot be read.
func garbled(c change) change { return change{c.key, &entry{}} }

func contentsOf(t *testing.T, changes ...change) *contents {
	c := newContents(payoutSub)
	for _, next := range changes {
		_, _ = c.apply(next.wire(t, payoutSub.Group))
	}
	return c
}

func TestWhichRecordCounts(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name string
		log  []change
		want string
	}{
		{"a former owner writes late", []change{checkpointAt(2, 100), checkpointAt(1, 50)}, "offsets_expired 100"},
		{"the owner moves back", []change{checkpointAt(2, 100), checkpointAt(2, 50)}, "offsets_expired 50"},
		{"a tombstone", []change{checkpointAt(2, 100), {key: checkpointAt(2, 0).key}}, "undecided"},
		{"damage after a checkpoint", []change{checkpointAt(1, 50), garbled(checkpointAt(2, 0))}, "checkpoint_stale 50"},
		{"damage before it", []change{garbled(checkpointAt(1, 0)), checkpointAt(2, 50)}, "offsets_expired 50"},
		{"only damage", []change{originOf("a", "refunds", 10), garbled(checkpointAt(1, 0))}, "undecided"},
		{"the first origin wins", []change{originOf("b", "refunds", 10), originOf("a", "^ref", 20)}, "no_position 10"},
		{"a later one decides", []change{originOf("a", "refunds", Unknown), originOf("b", "refunds", 20)}, "no_position 20"},
		{"a later one does not take a new partition", []change{originOf("a", "refunds"), originOf("b", "^ref", 20)}, "new_partition 0"},
		{"an origin of other topics", []change{originOf("a", "orders"), originOf("b", "refunds", 20)}, "no_position 20"},
		{"the first origin is damaged", []change{garbled(originOf("a", "refunds")), originOf("b", "refunds", 200)}, "undecided"},
	} {
		d, err := given{func(e *Evidence, _ *Policy) { e.Stored = contentsOf(t, tc.log...).stored(refunds) }}.decide()
		got := fmt.Sprint(d.Cause, " ", d.Position.Offset)
		if err != nil {
			got = outcome(d, err)
		}
		if got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestOtherGroupsAndForeignKeysAreIgnored(t *testing.T) {
	t.Parallel()
	c := newContents(payoutSub)
	_, _ = c.apply(checkpointAt(1, 100).wire(t, "pay"))
	for _, keyText := range []string{"", "order-17", "checkpoint", "checkpoint/pay%2Fout%20%C3%A9/refunds/3/9223372036854775807"} {
		_, _ = c.apply(keyText, []byte("x"))
	}
	if keys := c.keys(); len(keys) > 0 {
		t.Errorf("kept %v", keys)
	}
}

func TestWhatAnOwnerWrites(t *testing.T) {
	t.Parallel()
	resetOrder := positionChange(kindReset, refunds, *position(40, afterReset("R")))
	for _, tc := range []struct {
		name string
		log  []change
		term int64
		want []string
	}{
		{"what the topic holds already", []change{checkpointAt(2, 100)}, 2, nil},
		{"progress", []change{checkpointAt(2, 90)}, 2, []string{"2=100"}},
		{"over damage", []change{checkpointAt(2, 100), garbled(checkpointAt(2, 0))}, 2, []string{"2=100"}},
		{"a former owner", []change{checkpointAt(3, 90)}, 2, nil},
		{"an owner without a term", []change{checkpointAt(3, 90)}, 0, []string{"4=100"}},
		{"the former key stays until the new one is read back", []change{checkpointAt(1, 90)}, 2, []string{"2=100"}},
		{"and goes then", []change{checkpointAt(1, 90), checkpointAt(2, 100), garbled(checkpointAt(7, 0))}, 2, []string{"1 deleted", "7 deleted"}},
		{"an applied reset is kept", []change{resetOrder, checkpointAt(1, 90, afterReset("R"))}, 2, []string{"2=100R"}},
		{"a pending one is not claimed", []change{resetOrder, checkpointAt(1, 90)}, 2, []string{"2=100"}},
	} {
		s := &Store{tail: &tail{contents: contentsOf(t, tc.log...)}, claims: map[record.Partition]*claim{}}
		if got := describe(s.changesFor(Checkpoint{refunds, *position(100), tc.term, true}, noon)); !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", tc.name, got, tc.want)
		}
	}
}

func TestAnOwnerThatOutlivesItsRivalTakesANewTerm(t *testing.T) {
	t.Parallel()
	s := &Store{tail: &tail{contents: contentsOf(t, checkpointAt(9, 50))}, claims: map[record.Partition]*claim{}}
	var got []string
	for _, after := range []time.Duration{0, time.Minute, 3 * time.Minute} {
		got = append(got, fmt.Sprint(describe(s.changesFor(Checkpoint{refunds, *position(100), 2, false}, noon.Add(after)))))
	}
	if want := []string{"[]", "[]", "[10=100]"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func describe(changes []change) (texts []string) {
	for _, c := range changes {
		if c.entry == nil {
			texts = append(texts, fmt.Sprint(c.key.term, " deleted"))
		} else {
			texts = append(texts, fmt.Sprintf("%d=%d%s", c.key.term, c.entry.Position.Offset, c.entry.Position.ResetID))
		}
	}
	slices.Sort(texts)
	return texts
}
