package offsets

import (
	"strings"
	"testing"
	"time"
)

func TestRetentionRisk(t *testing.T) {
	const week = "retention.ms=604800000"
	for _, tc := range []struct {
		settings      string
		start, commit int64
		days          float64
		margin        time.Duration
		want          string
	}{
		{week, 0, 10, 5, 0, ""},
		{week, 0, 10, 5.5, 0, "5.5d old, and the topic keeps records for 7.0d"},
		{week, 0, 10, 5, 72 * time.Hour, "5.0d old"},
		{week + " cleanup.policy=compact", 0, 10, 30, 0, ""},
		{week + " cleanup.policy=compact,delete", 0, 10, 30, 0, "30.0d old"},
		{"retention.ms=-1 retention.bytes=-1", 5, 10, 30, 0, ""},
		{"retention.ms=9223372036854775807", 0, 10, 30, 0, ""},
		{week + " retention.bytes=1000", 5, 10, 1, 0, "oldest quarter"},
		{week + " retention.bytes=1000", 5, 50, 1, 0, ""},
		{week + " retention.bytes=1000", 0, 10, 1, 0, ""},
	} {
		settings := map[string]string{}
		for setting := range strings.FieldsSeq(tc.settings) {
			name, value, _ := strings.Cut(setting, "=")
			settings[name] = value
		}
		s := Standing{Commit: &tc.commit, LogStart: &tc.start, LogEnd: new(int64(100)), TimeLagSeconds: new(tc.days * 24 * 60 * 60)}
		if got := retentionRisk(s, settings, tc.margin); !strings.Contains(got, tc.want) || tc.want == "" && got != "" {
			t.Errorf("%+v: got %q", tc, got)
		}
	}
}

func TestAMembersNameCannotActOnTheTerminal(t *testing.T) {
	report := &Report{Partitions: []Standing{{Member: &Member{ClientID: "a\x1b[2J\u009b\nb"}}}}
	for _, asJSON := range []bool{false, true} {
		var out strings.Builder
		if err := Print(&out, report, asJSON); err != nil || strings.ContainsAny(out.String(), "\x1b\u009b") || !strings.Contains(out.String(), `\nb`) {
			t.Errorf("printed %q (%v)", out.String(), err)
		}
	}
}
