package fetch

import (
	"slices"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestOnlyAMemberThatOwesARejoinOrNeverEndsOneIsStuck(t *testing.T) {
	t.Parallel()
	type events = []func(*rejoinWatch)
	const steady, joining = joinSteady, "wait-join"
	revoked, gaveUp := func(w *rejoinWatch) { w.revoked(true) }, func(w *rejoinWatch) { w.revoked(false) }
	assigned, changed := (*rejoinWatch).assigned, (*rejoinWatch).topicsChanged
	seenSteady := func(w *rejoinWatch) { w.stuck(steady) }
	rejoins := slices.Repeat(events{assigned}, maxRejoins)
	for name, c := range map[string]struct {
		events events
		state  string
		want   bool
	}{
		"no rejoin":                       {events{assigned, revoked, assigned}, steady, true},
		"no rejoin after other topics":    {events{changed, revoked, assigned}, steady, true},
		"no rejoin, then other topics":    {events{revoked, assigned, changed}, steady, true},
		"a slow rejoin":                   {events{revoked, assigned}, joining, false},
		"a rejoin":                        {events{revoked, changed, assigned, assigned}, steady, false},
		"a loss or fewer topics":          {events{gaveUp, assigned}, steady, false},
		"endless rejoins":                 {append(events{revoked, changed}, rejoins...), joining, true},
		"endless rejoins that start late": {append(events{revoked, assigned, changed, seenSteady}, rejoins...), joining, true},
		"a busy group":                    {rejoins, joining, false},
		"a busy group after other topics": {append(events{changed, assigned, seenSteady}, rejoins...), joining, false},
	} {
		var w rejoinWatch
		for _, event := range c.events {
			event(&w)
		}
		got := false
		for range 5 {
			got = got || w.stuck(c.state)
		}
		if got != c.want {
			t.Errorf("%s: stuck is %v", name, got)
		}
	}
}

func TestARevokeIsTheMembersOwnOnlyForTopicsThatItHasDropped(t *testing.T) {
	t.Parallel()
	revoked := []record.Partition{{Topic: "orders"}, {Topic: "refunds"}}
	for name, c := range map[string]struct {
		member *Member
		want   bool
	}{
		"both dropped":        {&Member{subscribed: true, wantedTopics: []string{"payouts"}}, false},
		"one dropped":         {&Member{subscribed: true, wantedTopics: []string{"refunds"}}, true},
		"a leave, then again": {&Member{leaving: true, wantedTopics: []string{"refunds"}}, false},
	} {
		if got := c.member.subscribesToAny(revoked); got != c.want {
			t.Errorf("%s: subscribesToAny is %v", name, got)
		}
	}
}
