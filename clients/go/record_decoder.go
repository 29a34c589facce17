package sidecar

import (
	"cmp"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/clients/go/internal/wire"
)

const (
	// blockRecords is how many records share each allocation of a recordDecoder.
	blockRecords = 100
	// usualTextBytes is room for a record's id.
	usualTextBytes = 40
)

// recordDecoder makes Records with a few allocations for each block of them. It never
// reuses what it has handed out.
type recordDecoder struct {
	scratch []wire.RecordHeader
	// blockSize is how many records the next allocation is for.
	blockSize int
	records   []Record
	headers   []Header
	schemas   []Schema
	// text holds copies, so that an app which keeps an id does not keep its batch's values.
	text strings.Builder
}

// decode returns the first of the pending records.
func (d *recordDecoder) decode(batch *wire.Batch, pending []wire.EncodedRecord) (*Record, error) {
	w, err := pending[0].Decode(d.scratch)
	if err != nil {
		return nil, err
	}
	d.blockSize = min(len(pending), blockRecords)
	r := &take(&d.records, 1, d.blockSize)[0]
	r.Topic, r.Partition, r.Offset, r.Timestamp = batch.Topic, batch.Partition, w.Offset, w.Timestamp
	r.ID, r.Attempt, r.Key, r.Value = d.string(w.ID), int(w.Attempt), w.Key, w.Value
	r.Redriven, r.Replayed = w.Redriven, w.Replayed
	// Most records have none of the rest.
	if w.Traceparent != nil || w.DecodeError != nil {
		r.Traceparent, r.DecodeError = d.string(w.Traceparent), d.string(w.DecodeError)
	}
	if w.KeySchema != nil || w.ValueSchema != nil {
		var keyErr, valueErr error
		r.KeySchema, keyErr = d.schema(w.KeySchema)
		r.ValueSchema, valueErr = d.schema(w.ValueSchema)
		err = cmp.Or(keyErr, valueErr)
	}
	if count := len(w.Headers); count > 0 {
		d.scratch = w.Headers
		// One record may have far more headers than the others.
		const usualHeaders = 16
		r.Headers = take(&d.headers, count, min(count, usualHeaders)*d.blockSize)
		for i, h := range w.Headers {
			r.Headers[i] = Header{d.string(h.Key), h.Value}
		}
	}
	return r, err
}

func (d *recordDecoder) schema(encoded wire.EncodedSchema) (*Schema, error) {
	if encoded == nil {
		return nil, nil
	}
	w, err := encoded.Decode()
	s := &take(&d.schemas, 1, d.blockSize)[0]
	*s = Schema{ID: w.ID, Type: d.string(w.Type), Name: d.string(w.Name), GUID: d.string(w.GUID)}
	return s, err
}

func (d *recordDecoder) string(b []byte) string {
	if len(b) == 0 {
		return ""
	}
	if d.text.Cap()-d.text.Len() < len(b) {
		d.text.Reset()
		d.text.Grow(max(len(b), usualTextBytes*d.blockSize))
	}
	start := d.text.Len()
	d.text.Write(b)
	return d.text.String()[start:]
}

// take cuts count values off a block, which it first replaces with one of the given size if it is too short.
func take[T any](block *[]T, count, size int) []T {
	if len(*block) < count {
		*block = make([]T, max(count, size))
	}
	taken := (*block)[:count:count]
	*block = (*block)[count:]
	return taken
}
