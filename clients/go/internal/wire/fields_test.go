package wire

import (
	"errors"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

// The messages themselves are compared with the generated code in bench/goclient.

func TestFieldsOfLaterReleasesArePassedOver(t *testing.T) {
	record := appendString(appendNumber(nil, 15, 1), 3000, "later")
	record = protowire.AppendFixed32(protowire.AppendTag(record, 15, protowire.Fixed32Type), 1)
	record = protowire.AppendFixed64(protowire.AppendTag(record, 16, protowire.Fixed64Type), 1)
	got, err := EncodedRecord(appendNumber(record, 3, 7)).Decode(nil)
	if got.Offset != 7 || err != nil {
		t.Errorf("got offset %d and %v", got.Offset, err)
	}
}

func TestMessageThatIsCutShortIsAnError(t *testing.T) {
	message := appendBytes(nil, 1, appendBytes(nil, 3, make([]byte, 200)))
	for size := 1; size < len(message); size++ {
		if _, err := DecodeResponse(message[:size]); !errors.Is(err, errMalformed) {
			t.Errorf("%d bytes gave %v", size, err)
		}
	}
	if _, err := DecodeResponse(appendLength(nil, 1, -1)); !errors.Is(err, errMalformed) {
		t.Errorf("a length of 2^64-1 gave %v", err)
	}
}

func TestFieldsEndWhereProtowiresDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		data := make([]byte, 1+random.IntN(12))
		for i := range data {
			data[i] = byte(random.IntN(16) | random.IntN(2)<<7)
		}
		data[0] |= 8 // There is no field 0.
		f := fields{data: data}
		ok := f.next()
		if field, _, _ := protowire.ConsumeTag(data); !field.IsValid() {
			continue
		}
		if _, _, want := protowire.ConsumeField(data); ok != (want > 0) || ok && f.end != want {
			t.Fatalf("% x: ended at %d with %v, want %d", data, f.end, f.err, want)
		}
	}
}
