package config

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/kafkaconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/registryconf"
	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
)

// FreePort is a listener on any free port of the loopback interface.
const FreePort = "127.0.0.1:0"

// Local is what "sidecar dev" puts in place of the cluster and the pod that settings were written for.
type Local struct {
	// Broker and Registry are used whatever the settings say.
	Broker, Registry string
	// Topics are read by a subscription that names none.
	Topics []string
	// FreePorts moves every listener that no flag or variable names to a free port.
	FreePorts bool
}

// LoadLocal is Load with nothing left that could reach the real cluster or registry. It
// also returns the names of the settings that were given and are not used.
func (l *Loader) LoadLocal(local Local) (cfg *Config, replaced []string, err error) {
	r := &replacer{Local: local}
	l.replacer = r
	defer func() { l.replacer = nil }()
	cfg, err = l.Load()
	slices.Sort(r.replaced)
	return cfg, slices.Compact(r.replaced), err
}

// A replacer edits a builder's layers before they are applied. A nil one does nothing.
type replacer struct {
	Local
	replaced []string
}

// firstFileLayer is the place, in any builder's layers, after the flags and the variables.
const firstFileLayer = 2

var (
	listenerSettings = []string{"grpc-listen", "http-listen", "health-listen"}
	apiFiles         = []string{"api-token-file", "api-cert-file", "api-key-file", "api-client-ca-file"}
	webhookFiles     = []string{"webhook-ca-file", "webhook-header-file", "webhook-signing-secret-file"}
	// keptProperties matter on any cluster, and name no address or credential.
	keptProperties = []string{"message.max.bytes", "compression.type", "compression.codec", "debug"}
)

// clusterSettings say how to reach the real cluster and registry, and where to start there.
func clusterSettings() []string {
	return slices.Concat([]string{"brokers", "start", "recover", "commit-interval"}, namesOf(kafkaSettings()), registryconf.Names())
}

// excuse removes the file's problems with settings that may be replaced, such as a
// variable that only the pod has.
func (r *replacer) excuse(problems []error) []error {
	if r == nil {
		return problems
	}
	replaceable := slices.Concat(clusterSettings(), listenerSettings, apiFiles, webhookFiles)
	return slices.DeleteFunc(problems, func(err error) bool {
		problem, ok := errors.AsType[settingError](err)
		return ok && slices.Contains(replaceable, problem.setting)
	})
}

func (r *replacer) adaptSubscription(b *builder) {
	if r == nil {
		return
	}
	// Of --kafka-config only its layer stays, and only if the file could be read here.
	b.client, b.problems, b.warnings, b.kafkaConfigAbsent = kafkaconf.Input{}, nil, nil, false
	r.drop(b.layers, clusterSettings(), func(name string, v value) bool {
		return name == "kafka-property" && slices.Contains(keptProperties, v.key) || name == "start" && v.text == "earliest"
	})
	r.drop(b.layers[firstFileLayer:], webhookFiles, func(_ string, v value) bool { return textfile.Readable(strings.TrimSpace(v.text)) == nil })
	// A layer would have the registry reported as unused where nothing is decoded.
	b.SchemaRegistry.URLs = []string{r.Registry}
	b.layers = append(b.layers, localLayer(map[string]string{
		"brokers": r.Broker, "start": "earliest", "commit-interval": "50ms",
		"group": "dev-" + b.Name, "topic": strings.Join(r.Topics, ","),
		// A producer that connects only on demand always waits 500 ms before it asks for its id.
		"kafka-property": "enable.sparse.connections=false",
	}))
}

func (r *replacer) adaptProcess(b *builder) {
	if r == nil {
		return
	}
	file := b.layers[firstFileLayer:]
	r.drop(file, apiFiles, func(string, value) bool { return false })
	r.drop(file, listenerSettings, func(_ string, v value) bool { return !r.FreePorts && canListenHere(v.text) })
	defaults := map[string]string{"log-format": "text", "log-level": "warn"}
	// Whoever moves the gRPC listener may be running a second sidecar.
	if r.FreePorts || b.given("grpc-listen") {
		for _, name := range listenerSettings {
			defaults[name] = FreePort
		}
	}
	b.layers = append(b.layers, localLayer(defaults))
}

// drop takes out of the layers each value of the named settings that keep does not want.
func (r *replacer) drop(layers []layer, names []string, keep func(name string, v value) bool) {
	for i, shared := range layers {
		own := maps.Clone(shared)
		for _, name := range names {
			kept := slices.DeleteFunc(slices.Clone(own[name]), func(v value) bool { return !keep(name, v) })
			if len(kept) < len(own[name]) {
				r.replaced = append(r.replaced, name)
			}
			if delete(own, name); len(kept) > 0 {
				own[name] = kept
			}
		}
		layers[i] = own
	}
}

// canListenHere is false for a pod's address, and for a socket in a directory that only the pod has.
func canListenHere(listener string) bool {
	if !strings.HasPrefix(listener, unixPrefix) {
		return isLocal(listener)
	}
	path, _ := parseSocket(listener) // One that is too long is reported later.
	_, err := os.Stat(filepath.Dir(path))
	return err == nil
}

func localLayer(texts map[string]string) layer {
	found := layer{}
	for name, text := range texts {
		s, _ := findSetting(allSettings(), name)
		found[name] = s.values(text, "the default of --"+name)
	}
	return found
}

// A settingError is a problem with what the file says of one setting.
type settingError struct {
	error
	setting string
}

func (e settingError) Unwrap() error { return e.error }

// attribute marks the problems from an index on as those of one setting.
func (f *settingsFile) attribute(from int, setting string) {
	for i := from; i < len(f.problems); i++ {
		f.problems[i] = settingError{f.problems[i], setting}
	}
}
