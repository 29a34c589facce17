package payload

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

func TestValuesAreJSONOfTheirSizeAndKeepTheirStamps(t *testing.T) {
	sent := time.Unix(1_800_000_000, 123_456_789)
	for _, size := range []int{100, 1024} {
		value := New(size).Value(1_234_567, sent)
		if len(value) != size || !json.Valid(value) || Seq(value) != 1_234_567 || !Sent(value).Equal(sent) {
			t.Errorf("size %d gave %d bytes, number %d and time %v: %s", size, len(value), Seq(value), Sent(value), value)
		}
	}
}

func TestWithinFindsEachValueOfABatch(t *testing.T) {
	value := func(seq int) string { return string(New(100).Value(seq, time.Now())) }
	var found []int
	for v := range Within([]byte(`[{"data":` + value(7) + `},{"data":` + value(0) + `},{"data":` + value(9)[:20])) {
		found = append(found, Seq(v))
	}
	if want := []int{7, 0, -1}; !slices.Equal(found, want) {
		t.Errorf("found %v, want %v", found, want)
	}
}
