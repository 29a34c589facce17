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
	for _, sub := range subscriptions {
		topics := listed
		if len(topics) == 0 {
			topics = listItems(sub.get("topic"))
		}
		if err := s.checkScalable(sub, topics); err != nil {
			return nil, err
		}
		for _, topic := range topics {
			metadata, err := s.triggerMetadata(sub, topic)
			if err != nil {
				return nil, err
			}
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

func (s *sidecar) checkScalable(sub subscription, topics []string) error {
	name := regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)
	switch {
	case sub.get("partitions") != nil:
		return s.errorf(sub.get("partitions"), "with fixed partitions every replica reads the same records; remove partitions, or switch keda off")
	case len(listItems(sub.get("retry-delays"))) > 0 && s.KEDA.MinReplicas == 0:
		return s.errorf(sub.get("retry-delays"),
			"parked records do not count in the lag, so KEDA would stop the last pod while they wait; with retry-delays, set keda.minReplicas to 1 or more")
	// Without a topic KEDA looks at those with commits, and an expired group has none.
	case len(topics) == 0, slices.ContainsFunc(topics, func(topic string) bool { return !name.MatchString(topic) }):
		return fmt.Errorf("KEDA needs topics by name, not %q; list them in keda.topics", topics)
	}
	return nil
}

func (v values) triggerMetadata(sub subscription, topic string) (object, error) {
	given := map[string]string{"bootstrapServers": hostsAndPorts(sub.get("brokers")), "consumerGroup": sub.get("group").Text()}
	for _, m := range v.tree.Get("keda", "metadata").Members() {
		given[m.Key] = m.Value.Text()
	}
	for _, key := range []string{"bootstrapServers", "consumerGroup"} {
		if given[key] == "" || strings.Contains(given[key], "${") {
			return nil, fmt.Errorf("KEDA reads neither the sidecar's files nor its variables; write brokers and group out in the settings, or set keda.metadata.%s", key)
		}
	}
	// With these KEDA counts a lag of 1 for a partition without a commit, and any lag
	// wakes a pod. The policy moves no offset: the sidecar restores its checkpoints.
	metadata := object{
		"topic": topic, "lagThreshold": fmt.Sprint(v.KEDA.LagThreshold),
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
