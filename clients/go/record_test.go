package sidecar

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestJSONErrorsQuoteNothingOfTheValue(t *testing.T) {
	for value, want := range map[string]string{
		`secret`:             "is not JSON (at byte 1)",
		`{"Count": 4111.5}`:  "expected int at byte 16",
		`{"Time": "secret"}`: "does not fit",
	} {
		var order struct {
			Count int
			Time  time.Time
		}
		err := (&Record{Value: []byte(value)}).JSON(&order)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || strings.Contains(err.Error(), "4111") {
			t.Errorf("%s gave %v, want %q", value, err, want)
		}
	}
	if err := new(Record).JSON(new(any)); err == nil || !strings.Contains(err.Error(), "tombstone") {
		t.Errorf("a null value gave %v", err)
	}
}

func TestHeaderIsTheLastWithItsKey(t *testing.T) {
	record := &Record{Headers: []Header{{"try", []byte("1")}, {"try", []byte("2")}, {"null", nil}}}
	if value, _ := record.Header("try"); string(value) != "2" {
		t.Errorf("got %q", value)
	}
	for key, want := range map[string]bool{"null": true, "missing": false} {
		if value, found := record.Header(key); value != nil || found != want {
			t.Errorf("%s gave %q and %v", key, value, found)
		}
	}
}

func TestEmitCopiesItsOutputs(t *testing.T) {
	buffer, partition := []byte("a"), int32(1)
	var record Record
	record.Emit(Output{Topic: "t", Key: buffer, Value: buffer, Headers: []Header{{"h", buffer}}, Partition: &partition})
	buffer[0], partition = 'b', 2
	a := []byte("a")
	want := []Output{{Topic: "t", Key: a, Value: a, Headers: []Header{{"h", a}}, Partition: new(int32(1))}}
	if got := record.Outputs(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOutputsGetTheRecordsTraceUnlessTheyHaveOne(t *testing.T) {
	producers, state := Header{"traceparent", []byte("producer")}, Header{"tracestate", []byte("a=1")}
	own := []Header{{"Traceparent", []byte("own")}}
	for sidecars, want := range map[string]string{"": "producer", "sidecar": "sidecar"} {
		record := Record{Traceparent: sidecars, Headers: []Header{producers, state}}
		record.Emit(Output{}, Output{Headers: own})
		record.traceOutputs()
		want := []Output{{Headers: []Header{{"traceparent", []byte(want)}, state}}, {Headers: own}}
		if got := record.Outputs(); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
