package prepare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/filter"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/registry"
	"github.com/kafkasidecar/kafka-sidecar/internal/schema"
)

const (
	// maxWrittenAtOnce bounds the time of one call of Prepare, in bytes of JSON.
	maxWrittenAtOnce = 16 << 20
	// failureCost is what a failure counts for in that, since it may come after much was written.
	failureCost = 256 << 10
	// maxKeptScratch bounds the buffer that is kept between calls.
	maxKeptScratch = 1 << 20
)

// Schemas is a registry.Cache.
type Schemas interface {
	Lookup(schema.ID) (*registry.Entry, error)
	Await(context.Context, schema.ID) (*registry.Entry, error)
	Changed() <-chan struct{}
	Run(context.Context)
	Status() registry.Status
}

type lookupFunc func(schema.ID) (*registry.Entry, error)

// decoder turns keys and values into JSON.
type decoder struct {
	key, value bool
	schemas    Schemas
	// proven has a key for each schema.ID that has decoded a record. Those are schemas
	// of the registry, so records cannot make it grow at will.
	proven    sync.Map
	decodings sync.Pool
}

func newDecoder(settings config.Subscription, schemas Schemas) *decoder {
	return &decoder{key: settings.DecodeKey, value: settings.DecodeValue, schemas: schemas}
}

func (d *decoder) lookup(id schema.ID) (*registry.Entry, error) { return d.schemas.Lookup(id) }

func (d *decoder) changesWhatIsRead(e *filter.Expression) bool {
	return d.key && e.UsesKey() || d.value && e.UsesValue()
}

// decoding is one goroutine's run through some records.
type decoding struct {
	decoder *decoder
	lookup  lookupFunc
	scratch []byte
	// written counts the bytes of JSON so far.
	written int
	// last holds the schema of each part's last success, which the next record mostly shares.
	last [2]usedSchema
}

type usedSchema struct {
	id    schema.ID
	entry *registry.Entry
	named *record.Schema
}

func (d *decoder) start(lookup lookupFunc) *decoding {
	run, ok := d.decodings.Get().(*decoding)
	if !ok {
		run = &decoding{}
	}
	*run = decoding{decoder: d, lookup: lookup, scratch: run.scratch}
	return run
}

func (d *decoding) end() {
	if cap(d.scratch) <= maxKeptScratch {
		d.decoder.decodings.Put(d)
	}
}

// decode leaves a null key and a tombstone as they are. If one part fails it still does the other.
func (d *decoding) decode(r *record.Record) (result record.Prepared) {
	var ofValue, ofKey failure
	if d.decoder.value && r.Value != nil {
		result.Value, result.ValueSchema, ofValue = d.part(schema.Value, r.Value, r.Headers)
	}
	if d.decoder.key && r.Key != nil {
		result.Key, result.KeySchema, ofKey = d.part(schema.Key, r.Key, r.Headers)
	}
	// While one part waits, the record does: it could go out otherwise than it will later.
	failed := ofValue
	if ofValue.readiness == record.Ready || ofKey.readiness == record.AwaitsSchema && ofValue.readiness != record.AwaitsSchema {
		failed = ofKey
	}
	result.Readiness, result.Error, result.UnprovenSchema = failed.readiness, failed.why, failed.unprovenSchema
	return result
}

// failure is why a part was not decoded. Its zero value is a success.
type failure struct {
	readiness      record.Readiness
	why            string
	unprovenSchema bool
}

func (d *decoding) part(part schema.Part, data []byte, headers []record.Header) ([]byte, *record.Schema, failure) {
	frame, err := schema.ReadFrame(part, data, headers)
	if err != nil {
		return nil, nil, failure{readiness: record.Undecodable, why: record.CutReason(err.Error())}
	}
	last := &d.last[part]
	entry := last.entry
	if entry == nil || last.id != frame.ID {
		if entry, err = d.lookup(frame.ID); err != nil {
			return nil, nil, lookupFailure(err)
		}
	}
	json, name, err := entry.Schema.AppendJSON(d.scratch[:0], frame)
	if err != nil {
		d.written += failureCost
		_, proven := d.decoder.proven.Load(frame.ID)
		why := fmt.Sprintf("the %v does not fit schema %v: %v", part, frame.ID, err)
		return nil, nil, failure{readiness: record.Undecodable, why: record.CutReason(why), unprovenSchema: !proven}
	}
	d.scratch = json
	d.written += len(json)
	if last.entry != entry || last.id != frame.ID || last.named.Name != name {
		d.decoder.proven.LoadOrStore(frame.ID, true)
		*last = usedSchema{frame.ID, entry, describe(frame.ID, entry, name)}
	}
	return bytes.Clone(json), last.named, failure{}
}

func lookupFailure(err error) failure {
	switch {
	case errors.Is(err, registry.ErrFetching):
		return failure{readiness: record.AwaitsSchema}
	case errors.Is(err, registry.ErrUnknown), errors.Is(err, registry.ErrUnusable):
		return failure{readiness: record.NoSchema, why: record.CutReason(err.Error()), unprovenSchema: true}
	}
	return failure{readiness: record.AwaitsSchema, why: record.CutReason(err.Error())}
}

func describe(id schema.ID, entry *registry.Entry, name string) *record.Schema {
	named := &record.Schema{ID: entry.ID, Type: entry.Schema.Type(), Name: record.Cut(name, 1024), URL: entry.URL}
	if id.IsGUID() {
		named.GUID = id.String()
	}
	return named
}
