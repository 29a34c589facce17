package telemetry

import (
	"encoding/json"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

const hostile = "a\x1b[2J\nb\u009b\u202e\x7f\U000e0001é"

type output struct {
	mu   sync.Mutex
	text string
}

func (o *output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text += string(line)
	return len(line), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text
}

func TestControlCharactersStayText(t *testing.T) {
	for _, format := range []string{"auto", "json", "text"} {
		out := &output{}
		NewLogger(out, format, slog.LevelInfo).With(strings.Clone(hostile), 1).Info(hostile+"\xff", "error", errors.New(hostile), "took", time.Second)
		line := strings.TrimSuffix(out.String(), "\n")
		if strings.ContainsFunc(line, func(r rune) bool { return !strconv.IsPrint(r) }) || !strings.Contains(line, "é") {
			t.Errorf("%s: %q", format, line)
		}
		var fields map[string]any
		if err := json.Unmarshal([]byte(line), &fields); format != "text" && (err != nil || fields["error"] != hostile || fields["took"] != "1s") {
			t.Errorf("%s: %q reads as %q: %v", format, line, fields, err)
		}
	}
}

func TestRepeatsAreSummedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &output{}
		log := NewLogger(out, "text", slog.LevelInfo)
		for range 2 {
			log.With("sub", "a").Warn("down", "broker", 1)
			log.With("sub", "a").Warn("down", "broker", 1)
			log.Warn("recovery")
			log.Info("assigned")
			log.Debug("hidden")
		}
		log.With("sub", "b").Warn("down", "broker", 1)
		log.With("sub", "a").Warn("down", "broker", 2)
		time.Sleep(3 * repeatWindow)
		log.With("sub", "a").Warn("down", "broker", 1)

		var got []string
		for line := range strings.Lines(out.String()) {
			got = append(got, strings.TrimSpace(line[len("15:04:05.000"):]))
		}
		want := []string{
			"WARN  down  sub=a broker=1", "WARN  recovery", "INFO  assigned", "WARN  recovery", "INFO  assigned",
			"WARN  down  sub=b broker=1", "WARN  down  sub=a broker=2",
			"WARN  down  sub=a broker=1 repeated=3",
			"WARN  down  sub=a broker=1",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
