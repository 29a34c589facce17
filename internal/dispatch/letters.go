package dispatch

import (
	"context"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// Letter is a record that is due in the dead-letter topic.
type Letter struct {
	ack.Letter
	Partition record.Partition
	ID        string
	lane      *Lane
}

// NextLetters waits for dead letters, and returns none when the context ends.
// Each must be answered with LetterDone.
func (d *Dispatcher) NextLetters(ctx context.Context) []Letter {
	for {
		if letters := d.takeLetters(); len(letters) > 0 {
			return letters
		}
		select {
		case <-d.lettersDue:
		case <-ctx.Done():
			return nil
		}
	}
}

func (d *Dispatcher) takeLetters() []Letter {
	d.mu.Lock()
	defer d.mu.Unlock()
	var letters []Letter
	for _, lane := range d.lanes {
		if !lane.ledger.HasLetters() {
			continue
		}
		for _, letter := range lane.ledger.TakeLetters() {
			letters = append(letters, Letter{letter, lane.partition, lane.ids.Of(letter.Record), lane})
			lane.lettersOut++
		}
		lane.changed()
	}
	return letters
}

// LetterDone takes the result of a write: "" when it is durable, else why not.
func (d *Dispatcher) LetterDone(letter Letter, failure string) {
	lane := letter.lane
	lane.update(func() {
		lane.lettersOut--
		if failure != "" {
			lane.ledger.LetterFailed(letter.Offset, failure, time.Now())
			return
		}
		lane.deadLettered++
		lane.ledger.LetterWritten(letter.Offset)
	})
}
