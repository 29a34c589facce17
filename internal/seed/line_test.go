package seed

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/peek"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestSavedLinesOfPeekAreRead(t *testing.T) {
	saved, err := os.ReadFile("../peek/testdata/lines-v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	wantRecords(t, string(saved), Values,
		"`ann`=`{\"total\":12.30}` type:`refund` none:- \xff:\"\\xfe\" partition 3 at 1772366400000",
		`"\x00\x00\x00\x00\x01\x02k"="\x00\x00\x00\x00\x02\x0e" partition 3`,
		"\"\\xff\"=`not JSON` partition 3",
		"-=- partition 3")
}

func TestLineOfALaterVersionIsRefused(t *testing.T) {
	_, err := Parse([]byte(peekStart+`,"version":2,"value":1,"added":true}`), Values)
	wantError(t, err, `its "version" is 2, and this release reads 1`)
}

func TestLineOfPeekGivesBackTheRecordThatWasPeeked(t *testing.T) {
	parts := [][]byte{
		nil, {}, []byte("null"), []byte(`"a"`), []byte(`{"a": 1.0}`), []byte(`{"a":"<é>"}`), []byte(" 1\n"),
		[]byte("two\r\nlines"), []byte("\x00\x1b"), []byte("\xff"), []byte("\"\u202e\""), []byte(`"\ud800"`),
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() []byte { return parts[random.IntN(len(parts))] }
	for range 1000 {
		peeked := record.Record{Timestamp: 1 + random.Int64N(1<<41), Key: pick(), Value: pick(), Prepared: &record.Prepared{}}
		for range random.IntN(3) {
			peeked.Headers = append(peeked.Headers, record.Header{Key: string(pick()), Value: pick()})
		}
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(peek.NewLine(record.Partition{Topic: "orders", Number: 2}, "id", &peeked)); err != nil {
			t.Fatal(err)
		}
		want := Record{Partition: 2, Timestamp: peeked.Timestamp, Key: Part{Bytes: peeked.Key}, Value: Part{Bytes: peeked.Value}, Headers: peeked.Headers}
		wantRecords(t, line.String(), Values, describe(want))
	}
}
