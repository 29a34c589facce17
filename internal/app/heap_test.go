package app

import (
	"runtime"
	"testing"
)

func TestHeapLimitRisesOnlyForMemoryThatCannotBeFreed(t *testing.T) {
	const budget = 64 << 20
	runtime.GC()
	if limit := heapLimit(budget, readMemoryUse()); limit != budget/2+heapBase {
		t.Errorf("with little in use the limit is %d", limit)
	}
	kept := make([]byte, 2*budget)
	runtime.GC()
	if limit := heapLimit(budget, readMemoryUse()); limit < 3*budget || limit > 3*budget+heapBase {
		t.Errorf("with %d in use the limit is %d", len(kept), limit)
	}
	runtime.KeepAlive(kept)
	runtime.GC()
	if limit := heapLimit(budget, readMemoryUse()); limit != budget/2+heapBase {
		t.Errorf("after it was freed the limit is %d", limit)
	}
}
