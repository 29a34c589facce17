package fetch

import "testing"

func TestWindowFollowsTheExpansion(t *testing.T) {
	t.Parallel()
	w := fetchSize{target: 1 << 20, ceiling: 1 << 20}
	for _, step := range []struct {
		what string
		more traffic
		want int64
	}{
		{"nothing is known", traffic{WireBytes: 5000}, smallestFetch},
		{"plain records", traffic{1000, 1, 600}, 1 << 20},
		{"an idle interval", traffic{WireBytes: 900}, 1 << 20},
		{"eight to one", traffic{1000, 1, 7600}, 1 << 17},
		{"plain again, believed by half", traffic{1000, 1, 600}, 1 << 18},
		{"a megabyte of zeros", traffic{1000, 1, 1 << 20}, smallestFetch},
	} {
		w.observe(interval{traffic: step.more})
		if w.size() != step.want {
			t.Errorf("%s: fetches %d bytes, want %d", step.what, w.size(), step.want)
		}
	}
}

func TestBudgetCoversTheQueuesThatMayBeFull(t *testing.T) {
	t.Parallel()
	for _, bytes := range []int64{2 << 20, 32 << 20, 1 << 30} {
		if b := NewBudget(bytes); int64(b.FetchSlots)*(b.longQueue()+b.Fetch) > bytes || b.FetchSlots < 12 {
			t.Errorf("%d bytes are divided as %+v", bytes, b)
		}
	}
}
