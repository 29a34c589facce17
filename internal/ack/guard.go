package ack

import "time"

// guardInterval is how often a dead letter is let through while the guard is
// tripped, so that a long run of bad records still ends.
const guardInterval = time.Minute

// Guard keeps a broken app from emptying a topic into the dead-letter topic.
type Guard struct {
	// Limit is how many dead letters with no success between them trip the
	// guard. With 0 it never trips.
	Limit  int
	streak int
	nextAt time.Time
}

// Tripped tells whether the app, and not the data, is presumed broken.
func (g *Guard) Tripped() bool { return g.Limit > 0 && g.streak >= g.Limit }

// Succeeded notes a success, and tells whether the guard was tripped till now.
func (g *Guard) Succeeded() bool {
	tripped := g.Tripped()
	g.streak = 0
	return tripped
}

func (g *Guard) allow(now time.Time) bool {
	if g.Tripped() && now.Before(g.nextAt) {
		return false
	}
	g.streak++
	g.nextAt = now.Add(guardInterval)
	return true
}
