package subscription

import (
	"github.com/kafkasidecar/kafka-sidecar/internal/ack"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/dispatch"
	"github.com/kafkasidecar/kafka-sidecar/internal/prepare"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

var orderings = map[config.Ordering]ack.Ordering{
	config.OrderPartition: ack.OrderPartition,
	config.OrderKey:       ack.OrderKey,
	config.OrderNone:      ack.OrderNone,
}

// dispatchSettings picks out what the dispatcher decides by. memory is the lanes' part, and
// outputMemory the outbox's.
func dispatchSettings(s config.Subscription, memory, outputMemory int64) dispatch.Settings {
	return dispatch.Settings{
		Ordering:                  orderings[s.Ordering],
		MaxInFlight:               s.MaxInFlight,
		MaxBatch:                  s.MaxBatch,
		MaxOpenBatches:            s.MaxOpenBatches,
		Rate:                      s.Rate,
		AckDeadline:               s.AckDeadline,
		MaxAttempts:               s.MaxAttempts,
		BackoffMin:                s.BackoffMin,
		BackoffMax:                s.BackoffMax,
		DeadLetters:               s.DeadLetterTopic != "",
		MaxConsecutiveDeadLetters: s.MaxConsecutiveDeadLetters,
		Prepares:                  prepare.Needed(s),
		Filters:                   s.Filter != "",
		Routes:                    len(s.Routes) > 0,
		Group:                     s.Group,
		RetryDelays:               s.RetryDelays,
		MaxParked:                 s.MaxParked,
		Webhook:                   s.Webhook != nil,
		Memory:                    memory,
		OutputMemory:              outputMemory,
		ExactlyOnce:               s.Publishing.ExactlyOnce,
		MaxDoneRanges:             recovery.MaxDoneRanges,
		MaxScattered:              recovery.MaxScattered,
	}
}
