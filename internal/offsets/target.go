package offsets

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// Target is where a reset goes: a --start value, else an offset or a shift.
type Target struct {
	start  config.Start
	number int64
	shift  bool
}

// ParseTarget reads a --to value.
func ParseTarget(text string) (Target, error) {
	const valid = "earliest, latest, an offset, a shift such as -100 or +5, an RFC 3339 time, or an age such as 24h"
	text = strings.TrimSpace(text)
	number, err := strconv.ParseInt(text, 10, 64)
	if err == nil {
		return Target{number: number, shift: text[0] == '+' || text[0] == '-'}, nil
	}
	start, err := config.ParseStart(text)
	switch {
	case text == "":
		return Target{}, exit.Usage(errors.New("--to is required: " + valid))
	case err != nil || start.Kind == config.StartNone:
		return Target{}, exit.Usage(fmt.Errorf("--to %q is none of %s", text, valid))
	}
	return Target{start: start}, nil
}

// resolve stops a shift at the ends of the log, and refuses an offset beyond them.
func (t Target) resolve(e recovery.Evidence, readCommitted bool) (recovery.Position, error) {
	switch last := e.Last(); {
	case t.start.Kind != config.StartNone:
		return e.Resolve(t.start, readCommitted)
	case !t.shift:
		return e.At(t.number, 0), inLog(e, t.number)
	case last == nil || !e.Identity.Holds(*last):
		return recovery.Position{}, exit.Usage(fmt.Errorf("%s has no position in this log to shift from; give an offset or a time", e.Partition))
	default:
		shift := min(max(t.number, e.Log.Start-last.Offset), e.Log.Latest(readCommitted)-last.Offset)
		return e.At(last.Offset+shift, 0), nil
	}
}

func inLog(e recovery.Evidence, offset int64) error {
	if offset < e.Log.Start || offset > e.Log.End {
		return exit.Usage(fmt.Errorf("offset %d is outside the log of %s, which spans %d to %d", offset, e.Partition, e.Log.Start, e.Log.End))
	}
	return nil
}
