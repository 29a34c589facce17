package sidecar

import (
	"math"
	"os"
	"runtime/debug"
	"sync"
	"time"
)

// heapFloorBytes is the size of the floor, and what a busy stream brings in a second.
const heapFloorBytes = 16 << 20

// heapFloor is never used. It makes the heap look larger to the garbage collector, which in a
// small app would otherwise run after every few batches, and take over a third of the client's time.
var heapFloor struct {
	once  sync.Once
	bytes []byte
}

// raiseHeapFloor leaves alone an app that has tuned the collector itself.
func raiseHeapFloor() {
	heapFloor.once.Do(func() {
		if os.Getenv("GOGC") == "" && debug.SetMemoryLimit(-1) == math.MaxInt64 {
			heapFloor.bytes = make([]byte, heapFloorBytes)
		}
	})
}

// traffic counts a stream's bytes, a second at a time.
type traffic struct {
	since time.Time
	bytes int
}

// add tells whether the stream is busy.
func (t *traffic) add(bytes int, now time.Time) (busy bool) {
	if now.Sub(t.since) > time.Second {
		*t = traffic{since: now}
	}
	t.bytes += bytes
	return t.bytes >= heapFloorBytes
}
