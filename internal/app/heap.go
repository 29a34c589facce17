package app

import (
	"os"
	"runtime/debug"
)

// heapBase is what Go needs beside the records: stacks, buffers and its own books.
const heapBase = 16 << 20

// LimitHeap has the collector work harder before it lets the heap grow far past
// the memory budget. The limit is soft, and holds for the whole process.
func LimitHeap(budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget + heapBase)
	}
}
