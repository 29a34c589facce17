package worker

import "github.com/kafkasidecar/kafka-sidecar/internal/fetch"

// queue is one partition being fetched.
type queue = *fetch.Queue
