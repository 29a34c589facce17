package bed

import "testing"

// For returns a view of the same cluster that belongs to a subtest.
func (b *Broker) For(t testing.TB) *Broker {
	view := *b
	view.t = t
	return &view
}
