package dev

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/seed"
)

func TestEveryTopicThatIsNamedIsMade(t *testing.T) {
	subs := subscriptions(t, "--topic a,b --partitions 4 --dead-letter-topic dead --publish-topic out --publish-topic ^any.* "+
		"--webhook http://localhost/ --reply-topic replies")
	got := partitionsNeeded(subs, seeds{"b": {{partition: 8}}})
	if want := map[string]int32{"a": 5, "b": 9, "dead": 0, "out": 0, "replies": 0}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSeedsKeepTheirOrderInThePartitionsThatAreRead(t *testing.T) {
	at := func(partition int32, key []byte, value byte) seedRecord {
		return seedRecord{record.Record{Key: key, Value: []byte{value}}, partition}
	}
	// Of two partitions, Java's client picks the second for this key.
	key := []byte("abc")
	records := []seedRecord{at(seed.AnyPartition, nil, '1'), at(seed.AnyPartition, key, '2'), at(7, nil, '3'), at(seed.AnyPartition, nil, '4')}
	got := map[int32]string{}
	for partition, placed := range spread(records, []int32{2, 7}) {
		for _, r := range placed {
			got[partition] += string(r.Value)
		}
	}
	if want := map[int32]string{2: "14", 7: "23"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSeedThatWouldNotBeReadIsRefused(t *testing.T) {
	for _, c := range []struct {
		args  string
		lines []string
		want  string
	}{
		{"--topic refunds", []string{`{"value": 1}`}, "no subscription reads that topic; the settings name refunds"},
		{"--topic orders --partitions 0", []string{`{"value": 1, "partition": 1}`}, "line 1: the record is in partition 1"},
		{"--topic ^ord.*", []string{`{"value": 1, "topic": "a"}`, `{"value": 1, "topic": "b"}`}, "line 2: the file has records of"},
	} {
		file := SeedFile{Topic: "orders", Path: filepath.Join(t.TempDir(), "seed"), Format: seed.Records}
		if err := os.WriteFile(file.Path, []byte(strings.Join(c.lines, "\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := readSeedFile(file, subscriptions(t, c.args), nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}
