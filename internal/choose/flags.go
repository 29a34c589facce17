package choose

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
)

// maxListBytes limits --only, --key and --id together, since a command is one Kafka record.
const maxListBytes = 64 << 10

var topicOrPartition = regexp.MustCompile(`^[A-Za-z0-9._-]+(/(0|[1-9]\d*))?$`)

// Options say which flags a command takes beside the common ones.
type Options struct {
	// Failed is for dead letters and parked records. It adds --reason.
	Failed bool
	// Changes is for a command that changes something. It adds --dry-run.
	Changes bool
	// WholePartitions is for a command that cannot tell a partition's records apart. It leaves only --only.
	WholePartitions bool
}

// Flags are a command's flags for choosing records.
type Flags struct {
	DryRun bool

	set                         *pflag.FlagSet
	since, until, where, reason string
	only, keys, ids             []string
	limit                       int64
}

// AddFlags adds the flags to a command.
func AddFlags(cmd *cobra.Command, options Options) *Flags {
	f := &Flags{set: cmd.Flags()}
	f.set.StringArrayVar(&f.only, "only", nil, "Choose records of this `TOPIC[/PARTITION]`; repeats.")
	if options.Changes {
		f.set.BoolVar(&f.DryRun, "dry-run", false, "Count the chosen records, and change nothing.")
	}
	if options.WholePartitions {
		return f
	}
	records := "records"
	if options.Failed {
		records = "records that were dead-lettered or first parked"
	}
	f.set.StringVar(&f.since, "since", "", "Choose "+records+" from this `TIME` on: an RFC 3339 time, an age such as 2h, or earliest.")
	f.set.StringVar(&f.until, "until", "", "Choose "+records+" before this `TIME`: an RFC 3339 time or an age.")
	f.set.StringArrayVar(&f.keys, "key", nil, "Choose records with this `KEY`; repeats.")
	f.set.StringArrayVar(&f.ids, "id", nil, "Choose the record with this `ID`; repeats.")
	f.set.StringVar(&f.where, "where", "", "Choose records for which this CEL `EXPR` is true, as with --filter.")
	if options.Failed {
		f.set.StringVar(&f.reason, "reason", "", "Choose records whose reason contains this `TEXT`.")
	}
	f.set.Int64Var(&f.limit, "limit", 0, "Choose at most `N` records.")
	return f
}

// Choice checks the flags, and turns ages into times. Its errors are bad usage.
func (f *Flags) Choice(now time.Time) (Choice, error) {
	c, err := f.parse(now)
	if err == nil {
		_, err = NewMatcher(c, nil)
	}
	return c, exit.Usage(err)
}

func (f *Flags) parse(now time.Time) (c Choice, err error) {
	// An unset shell variable must not widen the choice to every record.
	for _, name := range []string{"since", "until", "where", "reason"} {
		if f.set.Changed(name) && strings.TrimSpace(f.set.Lookup(name).Value.String()) == "" {
			return c, fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	if f.set.Changed("limit") && f.limit < 1 {
		return c, errors.New("--limit must be 1 or more; leave it out for no limit")
	}
	if size := len(strings.Join(f.only, "") + strings.Join(f.keys, "") + strings.Join(f.ids, "")); size > maxListBytes {
		return c, fmt.Errorf("--only, --key and --id have %d bytes, and the limit is %d; split them over several commands", size, maxListBytes)
	}
	c = Choice{Only: splitLists(f.only), IDs: splitLists(f.ids), Where: f.where, Reason: strings.TrimSpace(f.reason), Limit: f.limit}
	for _, key := range f.keys {
		c.Keys = append(c.Keys, []byte(key))
	}
	for _, name := range c.Only {
		if !topicOrPartition.MatchString(name) {
			return c, fmt.Errorf("--only %q is not TOPIC or TOPIC/PARTITION; write one such as refunds or refunds/3", name)
		}
	}
	for i, id := range c.IDs {
		if c.IDs[i] = strings.ToLower(id); id == "" {
			return c, errors.New("--id is empty; give it a value, or leave it out")
		}
	}
	if c.Since, err = parseTime("since", f.since, now); err != nil {
		return c, err
	}
	if c.Until, err = parseTime("until", f.until, now); err != nil {
		return c, err
	}
	if !c.Until.IsZero() && !c.Since.Before(c.Until) {
		return c, fmt.Errorf("--since (%s) is not before --until (%s); an age counts back from now, as in --since 2h --until 1h",
			c.Since.Format(time.RFC3339), c.Until.Format(time.RFC3339))
	}
	return c, nil
}

// splitLists takes items with commas between them.
func splitLists(values []string) (items []string) {
	for _, list := range values {
		for item := range strings.SplitSeq(list, ",") {
			items = append(items, strings.TrimSpace(item))
		}
	}
	return items
}

// parseTime gives the zero time for no text, and otherwise none before 1970.
func parseTime(flag, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	var at time.Time
	switch start, err := config.ParseStart(text); {
	case err == nil && start.Kind == config.StartAtTime:
		at = start.Time
	case err == nil && start.Kind == config.StartAtAge:
		at = now.Add(-start.Age)
	case err != nil || start.Kind != config.StartEarliest || flag != "since":
		return time.Time{}, fmt.Errorf("--%s %q is neither an age, such as 90m or 7d, nor a time with its zone, such as 2026-01-31T08:00:00Z", flag, text)
	}
	if at.UTC().Year() > 9999 {
		return time.Time{}, fmt.Errorf("--%s %q is after the year 9999", flag, text)
	}
	return time.UnixMilli(max(at.UnixMilli(), 0)).UTC(), nil
}
