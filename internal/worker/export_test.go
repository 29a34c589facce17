package worker

import (
	"context"

	"github.com/kafkasidecar/kafka-sidecar/internal/fetch"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

type Queue = queue

// Model stands in for all the clients of one connection.
type Model interface {
	member
	admin
	Reader() Reader
	LetterWriter() LetterWriter
	CheckpointClient() recovery.TopicClient
}

type (
	Reader       = reader
	LetterWriter = letterWriter
)

// RunOn has the subscription connect to a model in place of Kafka.
func (s *Subscription) RunOn(connect func(fetch.GroupEvents) Model) {
	s.dial = func(events fetch.GroupEvents) (clients, error) {
		m := connect(events)
		return clients{
			member: m, admin: m, store: recovery.OpenStoreOn(m.CheckpointClient(), m, s.settings, s.log),
			newReader:       func(int) (reader, error) { return m.Reader(), nil },
			newLetterWriter: m.LetterWriter,
			rotated:         func(context.Context) <-chan struct{} { return nil },
		}, nil
	}
}

// AddWaitingForTurns stands in for other partitions that wait for a turn to fetch.
func (s *Subscription) AddWaitingForTurns(count int32) { s.current().turns.waiting.Add(count) }
