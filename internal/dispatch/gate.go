package dispatch

import (
	"math"
	"time"
)

// gate is what is known of one endpoint of the app. While it is down, one probe
// at a time goes out, after a back-off.
type gate struct {
	down     bool
	reason   string
	failures int
	until    time.Time
	// unreachable says that the last failure was to connect at all.
	unreachable bool
	probe       *flight

	// window limits the flights after an outage, so that the app is not knocked
	// over again at once. It grows with each success.
	window    int
	airborne  int
	successes uint64
}

func (s *session) gateFor(topic string) *gate {
	if g := s.gates[topic]; g != nil {
		return g
	}
	route := ""
	if s.options.Route != nil {
		route = s.options.Route(topic)
	}
	if s.routes[route] == nil {
		s.routes[route] = &gate{window: math.MaxInt32}
	}
	s.gates[topic] = s.routes[route]
	return s.routes[route]
}

func (g *gate) admits(now time.Time) bool {
	if g.down {
		return g.probe == nil && !now.Before(g.until)
	}
	return g.airborne < g.window
}

func (g *gate) launched(f *flight) {
	g.airborne++
	if g.down {
		g.probe = f
	}
}

func (g *gate) landed(f *flight) {
	g.airborne--
	if g.probe == f {
		g.probe = nil
	}
}

// answered notes that the app dealt with a flight, well or badly. Only a probe
// opens the gate: any other set out before the outage was known.
func (g *gate) answered(f *flight, success bool) {
	if g.probe == f {
		g.down, g.failures, g.probe, g.window = false, 0, nil, 1
	}
	if success {
		g.successes++
	}
	g.window = min(g.window+1, math.MaxInt32-1)
}

// connected ends a back-off that only waited for the app to accept connections.
func (g *gate) connected() {
	if g.unreachable {
		g.until = time.Time{}
	}
}

// turnedAway shuts the flight's gate for the back-off, or as long as the app asked.
func (f *flight) turnedAway(reason string, asked time.Duration, unreachable bool, now time.Time) {
	g := f.gate
	if !g.down || g.probe == f {
		g.failures++
		g.down, g.probe, g.until = true, nil, now.Add(f.session.d.backoff(g.failures))
		if asked > 0 {
			g.until = now.Add(asked)
		}
	} else if at := now.Add(asked); at.After(g.until) {
		g.until = at
	}
	g.reason, g.unreachable = shorten(reason), unreachable
}
