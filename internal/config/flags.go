package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/suggest"
)

// flagValue collects a flag's values. They are parsed later, the same way for every source.
type flagValue struct {
	setting setting
	given   layer
}

func (f *flagValue) String() string { return "" }

func (f *flagValue) Type() string {
	if f.setting.shape == shapeSwitch {
		return "bool"
	}
	return cmp.Or(f.setting.argument, strings.Join(f.setting.choices, "|"))
}

func (f *flagValue) Set(text string) error {
	s := f.setting
	origin := "--" + s.name
	if s.shorthand != "" {
		origin = "-" + s.shorthand
	}
	values := s.values(text, origin)
	if s.shape == shapeList || s.shape == shapePairs {
		values = append(f.given[s.name], values...)
	}
	f.given[s.name] = values
	return nil
}

// RequiredMark ends the help of a flag that "run" needs.
const RequiredMark = " (required)"

func addFlag(flags *pflag.FlagSet, s setting, given layer) {
	if s.onlyInFile() {
		return
	}
	usage := s.help
	if s.computed == required {
		usage += RequiredMark
	} else if initial := cmp.Or(s.initial, s.computed); initial != "" && s.shape != shapeSwitch {
		usage += " (default " + initial + ")"
	}
	flag := flags.VarPF(&flagValue{s, given}, s.name, s.shorthand, usage)
	if s.shape == shapeSwitch {
		flag.NoOptDefVal = "true"
	}
}

// Choices returns the values that a shell may offer for a setting's flag.
func Choices(flag *pflag.Flag) []string {
	if f, ok := flag.Value.(*flagValue); ok {
		return f.setting.choices
	}
	return nil
}

// ExplainFlagError adds the nearest valid flag to an error about an unknown one.
func ExplainFlagError(flags *pflag.FlagSet, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	given, dashes := unknown.GetSpecifiedName(), "--"
	if shorthands := unknown.GetSpecifiedShortnames(); shorthands != "" {
		given, _, _ = strings.Cut(shorthands, "=")
		dashes = "-"
	}
	return fmt.Errorf("unknown flag %s%s%s", dashes, given, cmp.Or(suggest.Hint("--%s", nearestSetting(given, names)), "; --help lists the flags"))
}

// nearestSetting returns the setting that a wrong name most likely means, or "". It
// knows what other Kafka tools call our settings.
func nearestSetting(given string, valid []string) string {
	elsewhere := map[string]string{
		"bootstrap-server": "brokers", "bootstrap-servers": "brokers", "group-id": "group", "consumer-group": "group",
		"auto-offset-reset": "start", "from-beginning": "start", "dlq": "dead-letter-topic", "dlq-topic": "dead-letter-topic",
		"consumer-config": "kafka-config", "command-config": "kafka-config", "x": "kafka-property",
		"properties": "kafka-property", "kafka": "kafka-property", "url": "webhook", "retries": "max-attempts",
		"max-retries": "max-attempts", "broker-list": "brokers", "batch-size": "max-batch", "max-poll-records": "max-batch",
		"concurrency": "max-in-flight", "verbose": "log-level", "debug": "log-level", "password": "sasl-password-file",
	}
	for theirs, ours := range elsewhere {
		if suggest.Distance(given, theirs) == 0 && slices.Contains(valid, ours) {
			return ours
		}
	}
	return suggest.Nearest(given, valid)
}
