package sidecar

import (
	"testing"
	"time"
)

func TestOnlyAFastStreamIsBusy(t *testing.T) {
	for gap, want := range map[time.Duration]bool{10 * time.Millisecond: true, 100 * time.Millisecond: false} {
		var stream traffic
		now, busy := time.Unix(1e9, 0), false
		for range 100 {
			now = now.Add(gap)
			busy = stream.add(1<<20, now) || busy
		}
		if busy != want {
			t.Errorf("with 1 MiB every %v, busy is %v", gap, busy)
		}
	}
}
