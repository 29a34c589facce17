// Package recover decides where a partition starts, and keeps the checkpoints
// that the decision rests on. Import it as "recovery": its own name hides the
// built-in.
package recover

import "github.com/kafkasidecar/kafka-sidecar/internal/record"

// Position is a partition's progress with what ties it to one log. It is stored
// in the commit's metadata and copied to the checkpoint.
type Position struct {
	record.Progress
	// TopicID and ClusterID are empty when unknown.
	TopicID   string
	ClusterID string
	// ResetID is the id of the last reset applied, or empty.
	ResetID string
}
