package app

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// entry is one line of an event log. A verdict refers to its delivery, and a reply
// to its verdict, by the number of that line.
type entry struct {
	Of       int             `json:",omitempty"`
	Delivery *check.Delivery `json:",omitempty"`
	Verdict  *check.Verdict  `json:",omitempty"`
	Reply    *check.Reply    `json:",omitempty"`
}

// eventLog is unbuffered, so that it outlives kill -9.
type eventLog struct {
	epoch time.Time

	mu    sync.Mutex
	file  *os.File
	lines int
}

func (l *eventLog) now() check.Time { return time.Since(l.epoch) }

// write returns the number of the line.
func (l *eventLog) write(e entry) int {
	text, err := json.Marshal(e)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		_, err = l.file.Write(append(text, '\n'))
	}
	if err != nil {
		panic(err) // The run then fails for an app that ended by itself.
	}
	l.lines++
	return l.lines - 1
}

// ReadEvents returns what one app process received and answered.
func ReadEvents(path string) (deliveries []*check.Delivery, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// The app cannot have acted on a line that it did not finish.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	var entries []entry
	for line := range bytes.Lines(text) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, len(entries)+1, err)
		}
		entries = append(entries, e)
		switch {
		case e.Delivery != nil:
			deliveries = append(deliveries, e.Delivery)
		case e.Verdict != nil:
			d := entries[e.Of].Delivery
			d.Verdicts = append(d.Verdicts, e.Verdict)
		default:
			entries[e.Of].Verdict.Reply = e.Reply
		}
	}
	return deliveries, nil
}
