package app

import (
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

const (
	// Records whose numbers are multiples of these fail, or are rejected, until they are redriven.
	poisonEvery, rejectEvery = 20011, 30011
	// mistakeGap is the mean time between two mistakes. They go by time and not
	// by count, since each may hold a partition up for a whole deadline.
	mistakeGap = 400 * time.Millisecond
)

// behaviour is how the app treats one delivery.
type behaviour int

const (
	plain behaviour = iota
	slow
	overdue
	silent
	twice
	scattered
	failing
	durable
)

var mistakes = []behaviour{slow, slow, overdue, silent, twice, twice, scattered, scattered, scattered, failing, durable, durable}

// plan is the app's answer to one delivery.
type plan struct {
	behaviour              behaviour
	random                 *rand.Rand
	good, failed, rejected []int
}

func (a *app) plan(p *delivery) plan {
	a.mu.Lock()
	defer a.mu.Unlock()
	pl := plan{random: rand.New(rand.NewPCG(a.random.Uint64(), 0))}
	if now := time.Now(); now.After(a.nextMistake) {
		a.nextMistake = now.Add(pl.upTo(2 * mistakeGap))
		if _, err := os.Stat(a.CalmFile); err != nil {
			pl.behaviour = mistakes[pl.random.IntN(len(mistakes))]
		}
	}
	unlucky := pl.random.IntN(len(p.Numbers))
	for i, number := range p.Numbers {
		switch {
		case number%rejectEvery == 0 && !p.Redriven:
			pl.rejected = append(pl.rejected, i)
		case number%poisonEvery == 0 && !p.Redriven, pl.behaviour == failing && i == unlucky:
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

// work takes the time that the app spends on the work.
func (a *app) work(pl plan) {
	switch pl.behaviour {
	case slow:
		time.Sleep(pl.upTo(a.AckDeadline / 3))
	case overdue:
		time.Sleep(a.AckDeadline*9/10 + pl.upTo(a.AckDeadline))
	default:
	}
}

// answer carries a plan out by RPC.
func (a *app) answer(p *delivery, pl plan) {
	if pl.behaviour == silent {
		return
	}
	a.work(pl)
	ack := check.Verdict{Verb: check.Ack, Indexes: pl.good, WaitForCommit: pl.behaviour == durable}
	if pl.behaviour == scattered {
		ack.Indexes = slices.Clone(pl.good)
		pl.random.Shuffle(len(ack.Indexes), func(i, j int) { ack.Indexes[i], ack.Indexes[j] = ack.Indexes[j], ack.Indexes[i] })
		half := len(ack.Indexes) / 2
		a.send(p, check.Verdict{Verb: check.Ack, Indexes: ack.Indexes[:half]})
		ack.Indexes = ack.Indexes[half:]
		time.Sleep(pl.upTo(a.AckDeadline * 3 / 2))
	}
	a.send(p, check.Verdict{Verb: check.Reject, Indexes: pl.rejected})
	failure := check.Verdict{Verb: check.Nack, Indexes: pl.failed}
	if a.Consume && pl.behaviour == failing && pl.random.IntN(2) == 0 {
		failure.Verb = check.Release
	}
	a.send(p, failure)
	a.send(p, ack)
	if pl.behaviour == twice {
		a.send(p, ack)
	}
	if len(pl.good) == len(p.Numbers) {
		a.keep(p, pl)
	}
}
