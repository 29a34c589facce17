package app

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// heapBase is what Go needs beside the records: stacks, buffers and its own tables.
	heapBase        = 16 << 20
	heapCheckPeriod = time.Second
)

// LimitHeap has the collector work harder before it lets the heap grow far past
// the memory budget. The limit is soft, and holds for the whole process. It
// follows what is in use until the context ends or stop is called.
func LimitHeap(ctx context.Context, budget int64) (stop func()) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	debug.SetMemoryLimit(heapLimit(budget, memoryUse{}))
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		checks := time.Tick(heapCheckPeriod)
		for {
			select {
			case <-checks:
				debug.SetMemoryLimit(heapLimit(budget, readMemoryUse()))
			case <-ctx.Done():
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// memoryUse is the memory that no collection can free.
type memoryUse struct {
	// scanned is the live heap and the stacks, which each collection goes through.
	scanned int64
	// overhead is the runtime's own.
	overhead int64
}

// heapLimit counts half of the budget, since the other half is librdkafka's. It always leaves
// room for garbage. Thousands of partitions need more than heapBase, and under a limit that it
// cannot meet the collector runs without pause, which slows everything and frees nothing.
func heapLimit(budget int64, use memoryUse) int64 {
	return max(budget/2+heapBase, use.overhead+use.scanned+use.scanned/2)
}

func readMemoryUse() memoryUse {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	live, stacks, total, objects, free, released := bytes(0), bytes(1), bytes(2), bytes(3), bytes(4), bytes(5)
	return memoryUse{scanned: live + stacks, overhead: total - stacks - objects - free - released}
}
