package dispatch

import (
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/park"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// This file brings parked records back when they are due.

// FetchDue is signalled when TakeDue may have another answer.
func (p *Parked) FetchDue() <-chan struct{} { return p.fetchDue }

// TakeDue returns the copies to fetch now, as far as memory allows, and they must be
// answered with Fetched or FetchFailed. Without any it returns when to ask again, which is
// no later than the given time.
func (p *Parked) TakeDue(latest time.Time) (wanted []park.Wanted, askAt time.Time) {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	now := time.Now()
	p.fetchBy = time.Time{}
	if p.live.closed || p.live.draining || p.fetchSuspended {
		return nil, latest
	}
	if due, scheduled := p.index.NextDue(); scheduled && !due.After(now) {
		if p.retries == nil {
			p.retries = p.newRetries()
		}
		room := p.live.parts.memory.roomToRead(p.retries)
		if room == 0 {
			return nil, latest
		}
		// Records that wait behind others leave room for those of other keys.
		if wanted = p.index.TakeDue(now, room, room-p.retries.ledger.Cost()); len(wanted) > 0 {
			p.retries.usage.fetching = park.CostOf(wanted)
			p.live.parts.memory.account(p.retries)
			return wanted, now
		}
	}
	p.fetchBy, p.fetchFailure = latest, ""
	if due, scheduled := p.index.NextDue(); scheduled && due.Before(latest) {
		p.fetchBy = due
	}
	return nil, p.fetchBy
}

// Fetched gives the copies to the lane in which they are tried.
func (p *Parked) Fetched(fetched []park.Fetched) {
	p.retries.update(func() {
		p.fetchFailure, p.retries.usage.fetching = "", 0
		records, cost := p.index.Load(fetched)
		p.retries.ledger.Append(records, nil, cost)
	})
}

// FetchFailed has the copies fetched again, and shows why in the status.
func (p *Parked) FetchFailed(wanted []park.Wanted, why string) {
	p.retries.update(func() {
		p.fetchFailure, p.retries.usage.fetching = why, 0
		p.index.Unfetched(wanted)
	})
}

// Mark is park.Index.Mark.
func (p *Parked) Mark() *record.ParkedMark {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	return p.index.Mark()
}

// FirstCopy is park.Index.FirstCopy.
func (p *Parked) FirstCopy() (park.Wanted, bool) {
	p.live.mu.Lock()
	defer p.live.mu.Unlock()
	return p.index.FirstCopy()
}

// MakeDue is park.Index.MakeDue. chosen is called under the subscription's mutex.
func (p *Parked) MakeDue(chosen func(park.ID) bool) (count int) {
	p.live.update(func() { count = p.index.MakeDue(chosen, time.Now()) })
	return count
}
