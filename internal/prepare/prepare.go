// Package prepare makes a record into what the app gets: it decodes it, applies the
// filter and chooses the route. That runs outside the dispatcher's lock.
package prepare

import (
	"context"
	"fmt"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/filter"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Results that say nothing of one record in particular are shared.
var (
	ready    = &record.Prepared{}
	excluded = &record.Prepared{Readiness: record.Excluded}
)

// Preparer holds one subscription's rules. It is safe for concurrent use.
type Preparer struct {
	decoder *decoder
	// filter is nil when there is none.
	filter          *filter.Expression
	routes          []*filter.Expression
	passUndecodable bool
}

// New compiles the subscription's expressions. schemas may be nil if it decodes nothing.
func New(settings config.Subscription, schemas Schemas) (*Preparer, error) {
	p := &Preparer{decoder: newDecoder(settings, schemas), passUndecodable: settings.PassUndecodable}
	var err error
	if settings.Filter != "" {
		if p.filter, err = filter.Compile(settings.Filter); err != nil {
			return nil, fmt.Errorf("--filter: %w", err)
		}
	}
	p.routes = make([]*filter.Expression, len(settings.Routes))
	for i, route := range settings.Routes {
		if p.routes[i], err = filter.Compile(route.When); err != nil {
			return nil, fmt.Errorf("route %d: %w", i+1, err)
		}
	}
	return p, nil
}

// Needed tells whether the settings ask for anything that a Preparer does.
func Needed(settings config.Subscription) bool {
	return settings.Decodes() || settings.Filter != "" || len(settings.Routes) > 0
}

// Prepare makes the Preparer a worker's stage. The records that it leaves are Run's.
func (p *Preparer) Prepare(_ context.Context, partition record.Partition, records []record.Record, room int64) error {
	p.prepareWithin(partition, records, room)
	return nil
}

// prepareWithin sets Prepared on the records, from the first on, until the results take
// room bytes. It never waits for the registry.
func (p *Preparer) prepareWithin(partition record.Partition, records []record.Record, room int64) {
	decoding := p.decoder.start(p.decoder.lookup)
	defer decoding.end()
	var in input
	for i := range records {
		r := &records[i]
		in = asRead(partition, r)
		r.Prepared = p.prepare(&in, decoding)
		if r.Prepared.Readiness != record.AwaitsSchema {
			room -= r.Prepared.Cost()
		}
		// Results that are thrown away take no memory, but a hostile batch must not take for ever.
		if room < 0 || decoding.written > maxWrittenAtOnce {
			return
		}
	}
}

func (p *Preparer) prepare(in *input, decoding *decoding) *record.Prepared {
	// A record that is excluded anyway is not worth decoding, and need not be decodable.
	filterFirst := p.filter != nil && !p.decoder.changesWhatIsRead(p.filter)
	if filterFirst {
		if verdict := p.applyFilter(in); verdict != nil {
			return verdict
		}
	}
	result := decoding.decode(in.Record)
	if p.passUndecodable && result.Readiness != record.AwaitsSchema {
		result.Readiness, result.UnprovenSchema = record.Ready, false
	}
	p.showDecoded(in, &result)
	if result.Readiness != record.Ready {
		return p.unready(in, result)
	}
	if p.filter != nil && !filterFirst {
		if verdict := p.applyFilter(in); verdict != nil {
			return verdict
		}
	}
	for i, when := range p.routes {
		fits, err := in.matches(when)
		if err != nil {
			return expressionFailed(fmt.Sprintf("route %d", i+1), err)
		}
		if fits {
			result.Route = i + 1
			break
		}
	}
	if result.Route == 0 && result.Cost() == 0 {
		return ready
	}
	return new(result)
}

// applyFilter returns nil for a record that passes. An error is never a no.
func (p *Preparer) applyFilter(in *input) *record.Prepared {
	matches, err := in.matches(p.filter)
	switch {
	case err != nil:
		return expressionFailed("--filter", err)
	case !matches:
		return excluded
	}
	return nil
}

// unready is the result for a record that is not decoded. The filter may exclude it all
// the same, if it can say no without the part that is missing.
func (p *Preparer) unready(in *input, result record.Prepared) *record.Prepared {
	if p.filter != nil && p.applyFilter(in) == excluded {
		return excluded
	}
	return &record.Prepared{Readiness: result.Readiness, Error: result.Error, UnprovenSchema: result.UnprovenSchema}
}

func expressionFailed(which string, err error) *record.Prepared {
	return &record.Prepared{Readiness: record.ExpressionFailed, Error: record.CutReason(which + ": " + err.Error())}
}
