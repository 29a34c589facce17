package fetch

import (
	"bytes"
	"testing"
)

func TestQueueWhoseWakeUpFoundThePipeFullIsWoken(t *testing.T) {
	t.Parallel()
	dropped := &Queue{filled: make(chan struct{}, 1)}
	r := &Reader{queues: map[uint64]*Queue{1: dropped}}
	const smallestPipe = 4096
	r.relayWakeUps(bytes.NewReader(make([]byte, smallestPipe)))
	if len(dropped.filled) == 0 {
		t.Error("it still waits")
	}
}
