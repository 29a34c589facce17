package config

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
)

// DefaultSubscription is the name of the subscription that flags describe.
const DefaultSubscription = "default"

// Loader reads the settings once its flags have been parsed.
type Loader struct {
	flags   layer
	environ func() []string

	allowAbsent bool
	// replacer is set during LoadLocal.
	replacer *replacer
}

// AddFlags adds a flag for every setting.
func AddFlags(flags *pflag.FlagSet) *Loader { return addFlags(flags, allSettings()) }

// AddClientFlags adds only the flags that find a running sidecar. Use it with LoadProcess.
func AddClientFlags(flags *pflag.FlagSet) *Loader { return addFlags(flags, clientSettings()) }

func clientSettings() []setting {
	names := []string{configFile, "grpc-listen", "api-token-file", "api-cert-file", "api-key-file"}
	return slices.DeleteFunc(processSettings(), func(s setting) bool { return !slices.Contains(names, s.name) })
}

func addFlags(flags *pflag.FlagSet, settings []setting) *Loader {
	l := &Loader{flags: layer{}, environ: os.Environ}
	flags.SortFlags = false
	for _, s := range settings {
		addFlag(flags, s, l.flags)
	}
	return l
}

// Parse reads the flags of "sidecar run", and nothing from the environment.
func Parse(args []string) (*Config, error) { return parse(args, nil) }

func parse(args, environ []string) (*Config, error) {
	flags := pflag.NewFlagSet("sidecar", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	l := AddFlags(flags)
	l.environ = func() []string { return environ }
	if err := flags.Parse(args); err != nil {
		return nil, exit.Usage(ExplainFlagError(flags, err))
	}
	if flags.NArg() > 0 {
		return nil, exit.Usage(errors.New("only flags are taken; quote a value that holds spaces"))
	}
	return l.Load()
}

// Load reads and checks the settings. Its error carries exit code 2.
func (l *Loader) Load() (*Config, error) { return l.load("brokers", "group", "topic") }

// LoadGroup is Load for a command that reads none of the group's topics, and so
// needs no --topic.
func (l *Loader) LoadGroup() (*Config, error) { return l.load("brokers", "group") }

func (l *Loader) load(needed ...string) (*Config, error) {
	env := newEnvironment(l.environ())
	process, file := l.readSources(env, false)
	if len(process.problems) > 0 {
		return nil, usageError(process)
	}
	subs := l.applySources(env, process, file)
	all := append(slices.Clone(subs), process)
	if err := usageError(all...); err != nil {
		return nil, err
	}
	resolveAll(process, subs, needed)
	if err := usageError(all...); err != nil {
		return nil, err
	}
	return &process.process, nil
}

// applySources parses each value by itself, and returns the subscriptions' builders.
func (l *Loader) applySources(env *environment, process *builder, file *settingsFile) []*builder {
	process.allowAbsent = l.allowAbsent
	l.replacer.adaptProcess(process)
	process.apply(settingsOf(true))
	subs := l.buildSubscriptions(env, file)
	problems, warnings := env.checkUnused()
	process.problems, process.warnings = append(process.problems, problems...), append(process.warnings, warnings...)
	return subs
}

// resolveAll checks the settings against each other, and completes the process's Config.
func resolveAll(process *builder, subs []*builder, needed []string) {
	for _, b := range subs {
		b.checkRequired(needed)
		b.resolveSubscription()
		process.process.Subscriptions = append(process.process.Subscriptions, b.Subscription)
	}
	process.checkProcess()
	checkSubscriptionConflicts(subs)
	resolveAcrossSubscriptions(&process.process, subs)
	for _, b := range append(slices.Clone(subs), process) {
		process.process.Warnings = appendNew(process.process.Warnings, b.warnings...)
	}
}

// LoadProcess reads only the settings that find a running sidecar, and does not
// check them against each other. Its error carries exit code 2.
func (l *Loader) LoadProcess() (*Config, error) {
	process, _ := l.readSources(newEnvironment(l.environ()), true)
	process.apply(clientSettings())
	if err := usageError(process); err != nil {
		return nil, err
	}
	return &process.process, nil
}

// Groups lists, in order, the groups that the settings name for one subscription
// or for all, however incomplete the settings are otherwise.
func (l *Loader) Groups(subscription string) []string {
	env := newEnvironment(l.environ())
	_, file := l.readSources(env, false)
	var groups []string
	for _, b := range l.buildSubscriptions(env, file) {
		if b.Group != "" && (subscription == "" || subscription == b.Name) {
			groups = append(groups, b.Group)
		}
	}
	slices.Sort(groups)
	return groups
}

// readSources returns the process's builder, with its layers in place.
func (l *Loader) readSources(env *environment, processOnly bool) (*builder, *settingsFile) {
	process, file := newBuilder(l.flags, env.layer(settingsOf(true))), &settingsFile{}
	if path, err := optional(parseFile)(process.text(configFile)); err != nil {
		process.addProblem(configFile, "%w", err)
	} else if path != "" {
		file = readSettingsFile(path, env.lookup, processOnly)
	}
	process.layers = append(process.layers, file.top)
	process.problems = append(process.problems, l.replacer.excuse(file.problems)...)
	return process, file
}

func (l *Loader) buildSubscriptions(env *environment, file *settingsFile) []*builder {
	listed := file.subscriptions
	if len(listed) == 0 {
		listed = []namedLayer{{name: DefaultSubscription}}
	}
	var builders []*builder
	for _, sub := range listed {
		b := newBuilder(l.flags, env.layer(settingsOf(false)), sub.layer, file.top)
		b.Name, b.allowAbsent = sub.name, l.allowAbsent
		// A properties file is the weakest source, but a subscription's own one
		// beats the top-level keys, which are only its defaults.
		place := len(b.layers)
		if _, own := sub.layer[kafkaConfig]; own {
			place--
		}
		b.layers = slices.Insert(b.layers, place, b.readKafkaConfig(env))
		l.replacer.adaptSubscription(b)
		b.apply(settingsOf(false))
		builders = append(builders, b)
	}
	return builders
}
