package cluster

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config"
)

// Selection is the topics that a subscription reads. The sidecar resolves
// patterns itself, so they mean the same under every group protocol.
type Selection struct {
	literals []string
	patterns []*regexp.Regexp
	// own holds the topics that the sidecar writes, which no pattern matches.
	own []string
}

// NewSelection takes checked settings: a pattern that does not compile matches nothing.
func NewSelection(sub config.Subscription) Selection {
	s := Selection{own: []string{sub.CheckpointTopic, sub.DeadLetterTopic}}
	for _, selector := range sub.Topics {
		if !strings.HasPrefix(selector, "^") {
			s.literals = append(s.literals, selector)
		} else if pattern, err := regexp.Compile(selector); err == nil {
			s.patterns = append(s.patterns, pattern)
		}
	}
	slices.Sort(s.literals)
	s.literals = slices.Compact(s.literals)
	return s
}

// Matches tells whether the topic is named, or matched by a pattern.
func (s Selection) Matches(topic string) bool {
	if slices.Contains(s.literals, topic) {
		return true
	}
	if strings.HasPrefix(topic, "__") || slices.Contains(s.own, topic) {
		return false
	}
	return slices.ContainsFunc(s.patterns, func(p *regexp.Regexp) bool { return p.MatchString(topic) })
}

// Literals lists the topics that are named, in order.
func (s Selection) Literals() []string { return slices.Clone(s.literals) }

// HasPatterns tells whether the cluster's topics must be listed.
func (s Selection) HasPatterns() bool { return len(s.patterns) > 0 }
