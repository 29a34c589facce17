package fetch

import (
	"encoding/json"
	"fmt"
	"testing"
)

func FuzzEpochEnd(f *testing.F) {
	f.Add("truncation detected at offset 9 (leader epoch 4)", int64(80), int32(3))
	f.Add("No epoch found", int64(5), int32(-1))
	f.Add("broker end offset is 99999999999999999999 (offset leader epoch 1)", int64(0), int32(0))
	f.Fuzz(func(t *testing.T, before string, end int64, epoch int32) {
		const asked, logEnd = 4, 120
		gotEnd, gotEpoch, err := parseEpochEnd(before, asked, logEnd)
		if epochEndText.MatchString(before) {
			return
		}
		if gotEnd != logEnd || gotEpoch != asked || err != nil {
			t.Fatalf("%q gives %d, %d, %v", before, gotEnd, gotEpoch, err)
		}
		text := fmt.Sprintf("%s: broker end offset is %d (offset leader epoch %d).", before, end, epoch)
		if epoch < 0 {
			end = -1
		}
		if gotEnd, gotEpoch, err = parseEpochEnd(text, asked, logEnd); gotEnd != end || gotEpoch != epoch || err != nil {
			t.Fatalf("%q gives %d, %d, %v", text, gotEnd, gotEpoch, err)
		}
	})
}

func FuzzCoordinator(f *testing.F) {
	f.Add("kafka:9092/1", int64(1), int64(2))
	f.Add(`"GroupCoordinator":`, int64(0), int64(1<<62))
	f.Fuzz(func(t *testing.T, name string, timeouts, answers int64) {
		parseCoordinator(name)
		quoted, _ := json.Marshal(name)
		stats := fmt.Sprintf(`{ "client_id": %s, "brokers":{ "GroupCoordinator": { "rx":%d, "req_timeouts":%d } }, "rx":7 }`, quoted, answers, timeouts)
		if got, ok := parseCoordinator(stats); !ok || got != (coordinatorStats{timeouts, answers}) {
			t.Fatalf("%s is read as %+v", stats, got)
		}
	})
}

func FuzzTraffic(f *testing.F) {
	f.Add("orders", int64(1), int64(2), int64(3))
	f.Add(`"rxmsgs":`, int64(0), int64(1<<62), int64(0))
	f.Fuzz(func(t *testing.T, name string, wireBytes, records, recordBytes int64) {
		parseTraffic(name)
		quoted, _ := json.Marshal(name)
		stats := fmt.Sprintf(`{ "topics":{ %s: { "rxmsgs":7, "rx_bytes":8 } }, "rx_bytes":%d, "rxmsgs":%d, "rxmsg_bytes":%d}`, quoted, wireBytes, records, recordBytes)
		if got, ok := parseTraffic(stats); !ok || got != (traffic{wireBytes, records, recordBytes}) {
			t.Fatalf("%s is read as %+v", stats, got)
		}
	})
}
