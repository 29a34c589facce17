package inject

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

const (
	settingsKey = "settings"
	// maxSettingsBytes is what Kubernetes allows for all of a pod's annotations.
	maxSettingsBytes = 256 << 10
)

// settings are the sidecar's settings file.
type settings struct {
	// given has the lines of the user's file, which messages call source.
	given  *manifest.Node
	source string
	// text is the file that the pod gets. It has no comments and sorted keys, so that
	// only a change of meaning rolls the pods.
	text         string
	drainSeconds int
}

func (t *valueTree) settings() (s settings, err error) {
	s = settings{given: t.root.Get(settingsKey), source: strings.Join(t.settingsSources, " or ")}
	if s.source == "" {
		return s, errors.New("set --config to the sidecar's settings file")
	}
	if listen := s.given.Get("health-listen"); listen != nil {
		return s, s.errorf(listen, "the probes and hooks must know the port; remove health-listen, and use --set healthPort=PORT")
	}
	for _, scope := range scopes(s.given) {
		// Helm reads a bare "off" as false, and prints it so in "helm get values".
		if topic := scope.Get("checkpoint-topic"); topic.Text() == "false" && !topic.IsString() {
			topic.Replace("off")
		}
	}
	var unreadable *manifest.Node
	if s.drainSeconds, unreadable = drainSeconds(s.given); unreadable != nil {
		return s, s.errorf(unreadable, "the grace period is derived from drain-timeout, so write it like 45s or 2m30s")
	}
	text, err := manifest.Encode(sorted(manifest.From(s.given)))
	if s.text = strings.TrimSuffix(text, "\n"); len(s.text) > maxSettingsBytes {
		return s, fmt.Errorf("%s: the settings take %d bytes, and a pod's annotations hold %d; shorten them", s.source, len(s.text), maxSettingsBytes)
	}
	return s, err
}

func (s settings) errorf(n *manifest.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %w", origin(s.source, n.Line), fmt.Errorf(format, args...))
}

func sorted(n *manifest.Node) *manifest.Node {
	members := n.Members()
	slices.SortFunc(members, func(a, b manifest.Member) int { return strings.Compare(a.Key, b.Key) })
	if n.IsMapping() {
		n.Content = nil
	}
	for _, m := range members {
		n.Set(m.Key, sorted(m.Value))
	}
	for _, item := range n.Items() {
		sorted(item)
	}
	return n
}

// scopes returns the mappings that hold settings: the top level and each subscription.
func scopes(file *manifest.Node) []*manifest.Node {
	return append([]*manifest.Node{file}, file.Items("subscriptions")...)
}

// A subscription has the top-level keys of its file as defaults.
type subscription struct{ own, file *manifest.Node }

func subscriptionsOf(file *manifest.Node) (all []subscription) {
	for _, own := range file.Items("subscriptions") {
		all = append(all, subscription{own, file})
	}
	if all == nil {
		return []subscription{{file: file}}
	}
	return all
}

func (s subscription) name() string { return cmp.Or(s.own.Text("name"), "default") }

// get returns nil for a setting that has no value.
func (s subscription) get(key string) *manifest.Node {
	for _, scope := range []*manifest.Node{s.own, s.file} {
		if value := scope.Get(key); !value.IsNull() {
			return value
		}
	}
	return nil
}

// drainSeconds returns the longest drain-timeout, rounded up, or else one that the chart could not read.
func drainSeconds(file *manifest.Node) (seconds int, unreadable *manifest.Node) {
	for _, sub := range subscriptionsOf(file) {
		given := sub.get("drain-timeout")
		timeout, err := time.ParseDuration(cmp.Or(given.Text(), "20s"))
		if err != nil || timeout < 0 {
			return 0, given
		}
		seconds = max(seconds, int((timeout+time.Second-1)/time.Second))
	}
	return seconds, nil
}

// listItems splits a setting that may be a list, or one text with commas or spaces. A pattern stays whole.
func listItems(setting *manifest.Node) (items []string) {
	item := regexp.MustCompile(`[^,;\s]+`)
	for _, n := range append(setting.Items(), setting) {
		if text := n.Text(); strings.Contains(text, "^") {
			items = append(items, strings.TrimSpace(text))
		} else {
			items = append(items, item.FindAllString(text, -1)...)
		}
	}
	return items
}
