package app

import (
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const (
	// Records whose numbers are multiples of these always fail, or are rejected.
	poisonEvery, rejectEvery = 20011, 30011
	// mischiefGap is the mean time between two misdeeds. They go by time and not
	// by count, since each may hold a partition up for a whole deadline.
	mischiefGap = 400 * time.Millisecond
)

// manner is how the app treats one delivery.
type manner int

const (
	plain manner = iota
	slow
	overdue
	silent
	twice
	scattered
	failing
	durable
)

var misdeeds = []manner{slow, slow, overdue, silent, twice, twice, scattered, scattered, scattered, failing, durable, durable}

// plan is the app's answer to one delivery.
type plan struct {
	manner                 manner
	random                 *rand.Rand
	good, failed, hopeless []int
}

func (a *app) plan(p *parcel) plan {
	a.mu.Lock()
	defer a.mu.Unlock()
	pl := plan{random: rand.New(rand.NewPCG(a.random.Uint64(), 0))}
	if now := time.Now(); now.After(a.nextMischief) {
		a.nextMischief = now.Add(pl.upTo(2 * mischiefGap))
		if _, err := os.Stat(a.CalmFile); err != nil {
			pl.manner = misdeeds[pl.random.IntN(len(misdeeds))]
		}
	}
	unlucky := pl.random.IntN(len(p.Numbers))
	for i, number := range p.Numbers {
		switch {
		case number%rejectEvery == 0:
			pl.hopeless = append(pl.hopeless, i)
		case number%poisonEvery == 0, pl.manner == failing && i == unlucky:
			pl.failed = append(pl.failed, i)
		default:
			pl.good = append(pl.good, i)
		}
	}
	return pl
}

func (pl plan) upTo(limit time.Duration) time.Duration {
	return time.Duration(pl.random.Int64N(int64(limit)))
}

// dawdle takes the time that the app spends on the work.
func (a *app) dawdle(pl plan) {
	switch pl.manner {
	case slow:
		time.Sleep(pl.upTo(a.AckDeadline / 3))
	case overdue:
		time.Sleep(a.AckDeadline*9/10 + pl.upTo(a.AckDeadline))
	default:
	}
}

// answer carries a plan out by RPC.
func (a *app) answer(p *parcel, pl plan) {
	if pl.manner == silent {
		return
	}
	a.dawdle(pl)
	ack := check.Verdict{Verb: check.Ack, Indexes: pl.good, WaitForCommit: pl.manner == durable}
	if pl.manner == scattered {
		ack.Indexes = slices.Clone(pl.good)
		pl.random.Shuffle(len(ack.Indexes), func(i, j int) { ack.Indexes[i], ack.Indexes[j] = ack.Indexes[j], ack.Indexes[i] })
		half := len(ack.Indexes) / 2
		a.send(p, check.Verdict{Verb: check.Ack, Indexes: ack.Indexes[:half]})
		ack.Indexes = ack.Indexes[half:]
		time.Sleep(pl.upTo(a.AckDeadline * 3 / 2))
	}
	a.send(p, check.Verdict{Verb: check.Reject, Indexes: pl.hopeless})
	a.send(p, check.Verdict{Verb: check.Nack, Indexes: pl.failed})
	a.send(p, ack)
	if pl.manner == twice {
		a.send(p, ack)
	}
	if len(pl.good) == len(p.Numbers) {
		a.keep(p, pl)
	}
}
