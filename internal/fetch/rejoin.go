package fetch

// rejoinWatch notices a member that is stuck. When the group takes partitions
// under the classic cooperative protocol, a revoke, an assignment and a rejoin
// follow. If a topic's metadata changes during the revoke, librdkafka rejoins
// too early and then takes itself for rebalancing for good, which holds up the group.
// It then also puts off any change of topics, and rejoins without end in order to apply it.
type rejoinWatch struct {
	// assignmentsDue are those still to come: the revoke's own, and the rejoin's.
	assignmentsDue int
	steadyChecks   int
	// changingTopics lasts until the member is steady again. rejoins counts the
	// assignments of that time, since the last revoke.
	changingTopics bool
	rejoins        int
}

const (
	enoughSteadyChecks = 3
	// maxRejoins leaves room for the other members, whose topics change at about the same time.
	maxRejoins = 20
)

// topicsChanged notes that a member of the group has subscribed to other topics.
func (w *rejoinWatch) topicsChanged() { w.changingTopics = true }

// revoked is told whether a rebalance took the partitions, and not a loss or a change of subscription.
func (w *rejoinWatch) revoked(byRebalance bool) {
	w.assignmentsDue, w.steadyChecks, w.rejoins = 0, 0, 0
	if byRebalance {
		w.assignmentsDue = 2
	}
}

func (w *rejoinWatch) assigned() {
	w.assignmentsDue, w.steadyChecks = max(0, w.assignmentsDue-1), 0
	if w.changingTopics {
		w.rejoins++
	}
}

// stuck tells whether the member has failed to rejoin, or cannot stop rejoining. It takes
// librdkafka's join state from a time when no commit held the rejoin up.
func (w *rejoinWatch) stuck(joinState string) bool {
	switch {
	case joinState != joinSteady && w.rejoins >= maxRejoins:
		w.rejoins = 0
		return true
	case joinState != joinSteady:
	case w.assignmentsDue == 0:
		w.changingTopics, w.rejoins = false, 0
	case w.assignmentsDue == 1:
		w.steadyChecks++
		return w.steadyChecks == enoughSteadyChecks
	}
	return false
}
