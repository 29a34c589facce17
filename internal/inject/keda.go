package inject

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/manifest"
)

func (s *sidecar) scaledObject(w workload) (object, error) {
	options, subscriptions := s.tree.Get("keda"), subscriptionsOf(s.given)
	listed := listItems(options.Get("topics"))
	switch {
	case s.KEDA.MinReplicas > s.KEDA.MaxReplicas:
		return nil, errors.New("keda.minReplicas is above maxReplicas")
	case len(listed) > 0 && len(subscriptions) > 1:
		return nil, errors.New("keda.topics serves only one subscription; with several, name each one's topics in the settings")
	}
	var triggers []any
	watchedFor := map[string]string{}
	for _, sub := range subscriptions {
		topics := listed
		if len(topics) == 0 {
			topics = listItems(s.effective(sub, "topic"))
		}
		if err := s.checkScalable(sub, topics); err != nil {
			return nil, err
		}
		s.warnOfUnread(sub)
		for _, topic := range topics {
			metadata, err := s.triggerMetadata(sub, topic)
			if err != nil {
				return nil, err
			}
			// The sidecar lets no two subscriptions share a group, so one of them has another.
			group := fmt.Sprint(metadata["consumerGroup"])
			if other, ok := watchedFor[group]; ok && other != sub.name() {
				return nil, fmt.Errorf("KEDA would watch the group %q for both %s and %s; write each subscription's group out in its own settings, "+
					"even if its kafka-config has it, and leave keda.metadata.consumerGroup unset", group, other, sub.name())
			}
			watchedFor[group] = sub.name()
			trigger := object{"type": "kafka", "metadata": metadata}
			if login := options.Get("authenticationRef"); len(login.Members()) > 0 {
				trigger["authenticationRef"] = login
			}
			triggers = append(triggers, trigger)
		}
	}
	return object{
		"scaleTargetRef":  object{"apiVersion": w.APIVersion, "kind": w.Kind, "name": w.Name},
		"minReplicaCount": s.KEDA.MinReplicas, "maxReplicaCount": s.KEDA.MaxReplicas,
		"pollingInterval": options.Get("pollingInterval"), "cooldownPeriod": options.Get("cooldownPeriod"),
		"triggers": triggers,
	}, nil
}

// variable returns what env gives a setting. It is unknown if only the cluster can fill it in.
func (s *sidecar) variable(key string) (text string, unknown bool) {
	value, ok := s.environ()[variableOf(key)]
	if value == nil {
		return "", ok
	}
	return strings.TrimSpace(*value), false
}

func variableOf(key string) string {
	return "SIDECAR_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

func (s *sidecar) hasVariable(key string) bool {
	text, unknown := s.variable(key)
	return text != "" || unknown
}

// effective returns a setting as far as it can be known here: a variable beats the file.
func (s *sidecar) effective(sub subscription, key string) *manifest.Node {
	if text, _ := s.variable(key); text != "" {
		return manifest.From(text)
	}
	return sub.get(key)
}

// warnOfUnread names the sources that cannot be read here, and may beat what KEDA is told.
// They are no error, since they may well say the same.
func (s *sidecar) warnOfUnread(sub subscription) {
	for _, setting := range []struct{ key, option string }{{"group", "metadata.consumerGroup"}, {"topic", "topics"}} {
		text, unknown := s.variable(setting.key)
		var source string
		switch {
		case text != "", len(listItems(s.tree.Get("keda").Get(strings.Split(setting.option, ".")...))) > 0:
			continue
		case unknown:
			source = variableOf(setting.key)
		case setting.key != "topic" && sub.own.Text("kafka-config") != "" && sub.own.Get(setting.key).IsNull():
			source = "its kafka-config"
		default:
			continue
		}
		s.warn("KEDA takes the %s of the subscription %s from the settings, and cannot read %s, which comes first; "+
			"if the two differ, no pod may start when records wait", setting.key, sub.name(), source)
	}
}

func (s *sidecar) checkScalable(sub subscription, topics []string) error {
	const parked = "parked records do not count in the lag, so KEDA would stop the last pod while they wait; " +
		"with retry-delays, set keda.minReplicas to 1 or more"
	name := regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)
	switch {
	case sub.get("partitions") != nil:
		return s.errorf(sub.get("partitions"), "with fixed partitions every replica reads the same records; remove partitions, or switch keda off")
	case s.hasVariable("partitions") && s.KEDA.MaxReplicas > max(1, s.KEDA.MinReplicas):
		return errors.New("replicas with fixed partitions do not share the work; remove SIDECAR_PARTITIONS from env, or switch keda off")
	case s.hasVariable("retry-delays") && s.KEDA.MinReplicas == 0:
		return errors.New("SIDECAR_RETRY_DELAYS: " + parked)
	case len(listItems(sub.get("retry-delays"))) > 0 && s.KEDA.MinReplicas == 0:
		return s.errorf(sub.get("retry-delays"), parked)
	// Without a topic KEDA looks at those with commits, and an expired group has none.
	case len(topics) == 0, slices.ContainsFunc(topics, func(topic string) bool { return !name.MatchString(topic) }):
		return fmt.Errorf("KEDA needs topics by name, not %q; list them in keda.topics", topics)
	}
	return nil
}

func (s *sidecar) triggerMetadata(sub subscription, topic string) (object, error) {
	// SIDECAR_BROKERS does not count, since KEDA may need other names for the brokers than the pod.
	given := map[string]string{"bootstrapServers": hostsAndPorts(sub.get("brokers")), "consumerGroup": s.effective(sub, "group").Text()}
	for _, m := range s.tree.Get("keda", "metadata").Members() {
		given[m.Key] = m.Value.Text()
	}
	for _, key := range []string{"bootstrapServers", "consumerGroup"} {
		if given[key] == "" || strings.Contains(given[key], "${") {
			return nil, fmt.Errorf("KEDA reads neither the sidecar's files nor variables that the pod fills in; write brokers and group out in the settings, or set keda.metadata.%s", key)
		}
	}
	// With these KEDA counts a lag of 1 for a partition without a commit, and any lag
	// wakes a pod. The policy moves no offset: the sidecar restores its checkpoints.
	metadata := object{
		"topic": topic, "lagThreshold": fmt.Sprint(s.KEDA.LagThreshold),
		"offsetResetPolicy": "latest", "scaleToZeroOnInvalidOffset": "false", "activationLagThreshold": "0",
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if metadata[key] != nil {
			return nil, fmt.Errorf("remove keda.metadata.%s; it is set so that a group whose offsets have expired still wakes", key)
		}
		metadata[key] = given[key]
	}
	return metadata, nil
}

// hostsAndPorts gives KEDA HOST:PORT, where the sidecar also takes a scheme or no port.
func hostsAndPorts(brokers *manifest.Node) string {
	extra, port := regexp.MustCompile(`^\w+://|/$`), regexp.MustCompile(`:[0-9]+$`)
	addresses := listItems(brokers)
	for i, broker := range addresses {
		if addresses[i] = extra.ReplaceAllString(broker, ""); !port.MatchString(addresses[i]) {
			addresses[i] += ":9092"
		}
	}
	return strings.Join(addresses, ",")
}
