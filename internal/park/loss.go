package park

import (
	"fmt"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// LossError says that the retry topic no longer has, or cannot give, what was parked in it.
type LossError struct {
	// Sign is what shows the loss.
	Sign string
	// Displaced says that a copy was seen to have lost its place. A scan may not see that.
	Displaced bool
}

func (e *LossError) Error() string { return e.Sign }

// Lost makes a LossError.
func Lost(format string, arguments ...any) error {
	return &LossError{Sign: fmt.Sprintf(format, arguments...)}
}

// Displaced makes a LossError that has that flag.
func Displaced(format string, arguments ...any) error {
	return &LossError{Sign: fmt.Sprintf(format, arguments...), Displaced: true}
}

// Extent is one partition of the retry topic at some moment.
type Extent struct {
	Partition record.Partition
	TopicID   string
	Log       record.Log
}

// Check fails with a LossError unless the partition still has all that the mark stands
// for. Compaction never moves a log's start. epochEnd is asked only after a change of
// leader, and gives a negative offset when the broker does not know.
func (x Extent) Check(mark record.ParkedMark, epochEnd func(epoch int32) (int64, error)) error {
	hasEpochs := mark.Epoch != record.NoEpoch && x.Log.Epoch != record.NoEpoch
	switch {
	case x.TopicID != mark.TopicID:
		return Lost("the retry topic %s was deleted and made again", x.Partition.Topic)
	case x.Log.Start > mark.First:
		return Lost("%v now starts at offset %d, and had parked records from %d on", x.Partition, x.Log.Start, mark.First)
	case x.Log.End <= mark.Last:
		return Lost("%v now ends at offset %d, and had parked records up to %d", x.Partition, x.Log.End, mark.Last)
	case !hasEpochs || x.Log.Epoch == mark.Epoch:
		return nil
	case x.Log.Epoch < mark.Epoch:
		return Lost("%v is back at leader epoch %d from %d, so it was deleted and made again", x.Partition, x.Log.Epoch, mark.Epoch)
	}
	end, err := epochEnd(mark.Epoch)
	if err == nil && end >= 0 && end <= mark.Last {
		return Lost("%v was cut at offset %d, and had parked records up to %d", x.Partition, end, mark.Last)
	}
	return err
}
