package config

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
)

// DefaultSubscription is the name of the subscription that flags describe.
const DefaultSubscription = "default"

// Loader reads the settings once its flags have been parsed.
type Loader struct {
	flags layer
}

// AddFlags adds a flag for every setting.
func AddFlags(flags *pflag.FlagSet) *Loader {
	l := &Loader{flags: layer{}}
	flags.SortFlags = false
	for _, s := range allSettings() {
		addFlag(flags, s, l.flags)
	}
	return l
}

// Load reads and checks the settings. Its error carries exit code 2.
func (l *Loader) Load() (*Config, error) {
	process, d := newDraft(l.flags), newDraft(l.flags)
	d.Name = DefaultSubscription
	process.apply(settingsOf(true))
	d.apply(settingsOf(false))
	if len(d.problems)+len(process.problems) == 0 {
		d.finishSubscription()
		d.Kafka.Properties = map[string]string{"bootstrap.servers": strings.Join(d.brokers, ",")}
		for name, v := range d.properties {
			d.Kafka.Properties[name] = v.text
		}
		process.process.Subscriptions = []Subscription{d.Subscription}
		process.finishProcess()
	}
	if err := errors.Join(append(d.problems, process.problems...)...); err != nil {
		return nil, exit.Usage(err)
	}
	return &process.process, nil
}

func addProperty(d *draft, v value) error {
	d.properties[v.key] = v
	return nil
}

// Parse reads the flags of "sidecar run", and nothing from the environment.
func Parse(args []string) (*Config, error) {
	flags := pflag.NewFlagSet("sidecar", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	l := AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return nil, exit.Usage(ExplainFlagError(flags, err))
	}
	if flags.NArg() > 0 {
		return nil, exit.Usage(errors.New("only flags are taken; quote a value that holds spaces"))
	}
	return l.Load()
}
