package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/checkpoint"
	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/refusal"
)

const (
	// DefaultTimeout is how long a command waits for a pod to take it.
	DefaultTimeout = 30 * time.Second
	// handOverTime is added once a pod has begun. It covers the session time-out of one that has died.
	handOverTime = 45 * time.Second
	// maxRequestBytes keeps a request far below any usual max.message.bytes.
	maxRequestBytes = 128 << 10
	// checkInterval is how often a command that is under way is looked at, beside when its records change.
	checkInterval = 250 * time.Millisecond
)

// Caller is the way to a group's pods, from one of them or from a shell.
type Caller struct {
	Store Store
	Admin Admin
	// Local is the Executor in this process, or nil. It has the first choice of commands for one pod.
	Local *Executor
	// Timeout replaces DefaultTimeout.
	Timeout time.Duration
	// DescribeGroup helps to say why no pod took a command.
	DescribeGroup func(context.Context) (cluster.Group, error)
}

// call is one command, from the caller's side.
type call struct {
	Caller
	id      string
	request request
	// reports are the last that were passed to progress.
	reports  []Report[json.RawMessage]
	progress func([]Report[json.RawMessage]) error

	writtenAt time.Time
	// unclaimedSince is when some part of the command last came to have no pod.
	unclaimedSince time.Time
	// awaitsHandOver says that a pod has held the command, or its lock, and may have died.
	awaitsHandOver bool
	// gaveUp words why the command was withdrawn. It takes the last state, since a pod may
	// have begun just before.
	gaveUp func(state) error
}

func (c Caller) call(ctx context.Context, r request, target Target, progress func([]Report[json.RawMessage]) error) ([]Report[json.RawMessage], error) {
	// Only what is written after this counts as new, also to this process.
	if err := c.Store.Sync(ctx); err != nil {
		return nil, err
	}
	var err error
	if r.TopicIDs, err = c.identify(ctx, target); err != nil {
		return nil, err
	}
	r.Time, r.Partitions = time.Now().UTC(), listPartitions(target.Partitions)
	if c.Local != nil {
		r.Prefers = c.Local.id
	}
	one := &call{Caller: c, id: rand.Text(), request: r, progress: progress}
	if size := len(one.requestDocument().Data); size > maxRequestBytes {
		return nil, refusal.Errorf(refusal.Invalid, "the command takes %d bytes, and the limit is %d; split it", size, maxRequestBytes)
	}
	err = one.run(ctx)
	if one.gaveUp == nil {
		// Should this fail, the pods stop when the request has fallen silent.
		_ = writeLast(ctx, c.Store, one.withdrawalDocument())
	}
	return one.reports, err
}

// identify returns the ids of the target's topics, and refuses what does not exist.
func (c Caller) identify(ctx context.Context, target Target) (map[string]string, error) {
	names := slices.Clone(target.Topics)
	for topic := range listPartitions(target.Partitions) {
		names = append(names, topic)
	}
	topics, err := describeTopics(ctx, c.Admin, names)
	if err != nil {
		return nil, err
	}
	for _, p := range target.Partitions {
		if count := topics[p.Topic].Partitions; int(p.Number) >= count {
			return nil, refusal.Errorf(refusal.WrongState, "%v does not exist: the topic has %d partition(s)", p, count)
		}
	}
	ids := map[string]string{}
	for _, name := range names {
		ids[name] = topics[name].ID
	}
	return ids, nil
}

func describeTopics(ctx context.Context, admin Admin, names []string) (map[string]cluster.Topic, error) {
	if len(names) == 0 {
		return nil, nil
	}
	topics, err := admin.Topics(ctx, slices.Compact(slices.Sorted(slices.Values(names))))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch err := topics[name].Err; {
		case errors.Is(err, cluster.ErrUnknownTopic), errors.Is(err, cluster.ErrForbidden):
			return nil, refusal.Errorf(refusal.WrongState, "look up the topic %s: %v", name, err)
		case err != nil:
			return nil, fmt.Errorf("look up the topic %s: %w", name, err)
		}
	}
	return topics, nil
}

func (c *call) requestDocument() checkpoint.Document {
	return document(checkpoint.Command, c.id, c.request)
}

func (c *call) withdrawalDocument() checkpoint.Document {
	return document(checkpoint.Withdrawal, c.id, withdrawal{Time: time.Now().UTC()})
}

func (c *call) run(ctx context.Context) error {
	c.writtenAt = time.Now()
	if err := c.write(ctx, c.requestDocument()); err != nil {
		return err
	}
	for {
		s, changed := readState(c.Store)
		if over, err := c.step(ctx, s); over || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(checkInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// step acts on the state of the command. It tells whether the call is over.
func (c *call) step(ctx context.Context, s state) (over bool, err error) {
	if own := s.commands[c.id]; own == nil || own.request == nil {
		return true, errOutOfTouch
	}
	begun := s.begun(c.id)
	if reports := reportsOf(begun); len(reports) > 0 && !reflect.DeepEqual(reports, c.reports) {
		c.reports = reports
		if err := c.progress(reports); err != nil {
			return true, err
		}
	}
	switch {
	case len(s.unfinished(c.id)) == 0:
		return true, firstFailure(begun)
	case c.gaveUp != nil && s.held(c.id):
		return false, nil
	case c.gaveUp != nil:
		return true, cmp.Or(firstFailure(begun), c.gaveUp(s))
	case !s.wanted(c.id):
		return true, errOutOfTouch
	}
	if why := c.reasonToGiveUp(ctx, s); why != nil {
		// A claim that is not in the log by the end of this loses to the withdrawal.
		if err := c.write(ctx, c.withdrawalDocument()); err != nil {
			return true, err
		}
		c.gaveUp = why
	} else if time.Since(c.writtenAt) >= heartbeatInterval {
		c.writtenAt = time.Now()
		return false, c.write(ctx, c.requestDocument())
	}
	return false, nil
}

var errOutOfTouch = refusal.Errorf(refusal.Unavailable,
	"the checkpoint topic stopped answering or was recreated, so it is unknown how much of the command was carried out; give it again")

// write writes a record and reads it back. It does not wait long, since the pods take a caller that is silent for gone.
func (c *call) write(ctx context.Context, d checkpoint.Document) error {
	limited, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	err := writeAndSync(limited, c.Store, d)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return errOutOfTouch
	}
	return err
}

func firstFailure(claims []storedClaim) error {
	if i := slices.IndexFunc(claims, func(c storedClaim) bool { return c.State == failed }); i >= 0 {
		return claims[i].failure()
	}
	return nil
}

// reasonToGiveUp is nil while the command is worth waiting for.
func (c *call) reasonToGiveUp(ctx context.Context, s state) func(state) error {
	if len(s.unclaimed(c.id)) == 0 {
		c.unclaimedSince = time.Time{}
		return nil
	}
	if holder, locked := s.lockedOutBy(c.id); locked {
		return func(state) error {
			return refusal.Errorf(refusal.WrongState, "%s is already running a command on the group's %s; wait for it, or interrupt it", holder.Pod, holder.Lock)
		}
	}
	if c.unclaimedSince.IsZero() {
		c.unclaimedSince = s.now
	}
	timeout := cmp.Or(c.Timeout, DefaultTimeout)
	c.awaitsHandOver = c.awaitsHandOver || len(s.lockHolders(c.id)) > 0 ||
		slices.ContainsFunc(s.begun(c.id), func(c storedClaim) bool { return !c.ended() })
	if c.awaitsHandOver {
		timeout += handOverTime
	}
	// Parts that are being worked on are left to finish.
	if s.now.Sub(c.unclaimedSince) < timeout || s.held(c.id) {
		return nil
	}
	group := c.describeGroup(ctx)
	return func(last state) error {
		return refusal.Errorf(refusal.WrongState, "%s", last.whyUnclaimed(c.id, timeout, group))
	}
}

// describeGroup returns nil if the group cannot be described.
func (c *call) describeGroup(ctx context.Context) *cluster.Group {
	if c.DescribeGroup == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	group, err := c.DescribeGroup(ctx)
	if err != nil {
		return nil
	}
	return &group
}

// whyUnclaimed words the failure of a command that waited for a pod in vain.
func (s state) whyUnclaimed(id string, waited time.Duration, group *cluster.Group) string {
	const mostReasons = 3
	unclaimed, what, outcome := s.unclaimed(id), "the command", "nothing was done"
	if unclaimed[0] != wholeCommand {
		what += " for " + record.ListBriefly(unclaimed)
	}
	if len(s.begun(id)) > 0 {
		outcome = "only a part of it may be done"
	}
	var reasons []string
	for _, c := range s.commands[id].claims {
		switch c.State {
		case running:
			reasons = append(reasons, c.Pod+" stopped answering while it ran the command")
		case released, declined:
			reasons = append(reasons, c.Pod+": "+c.Reason)
		case asked, done, failed:
		}
	}
	for _, c := range s.lockHolders(id) {
		reasons = append(reasons, c.Pod+" is still finishing a command on the group's "+c.Lock)
	}
	if len(reasons) == 0 {
		reasons = []string{explainSilence(unclaimed[0], group)}
	}
	return fmt.Sprintf("no sidecar took %s within %v, so it is withdrawn and %s: %s", what, waited, outcome,
		strings.Join(reasons[:min(len(reasons), mostReasons)], "; "))
}

// explainSilence says why no pod has answered at all.
func explainSilence(p record.Partition, group *cluster.Group) string {
	const deaf = "may be of the first release, still starting, or unable to use the checkpoint topic; give the command on that pod"
	switch {
	case group == nil:
		return "none is running, or the right one " + deaf
	case len(group.Members) == 0:
		return "the group has no members; start a sidecar and its app"
	case p == wholeCommand:
		return fmt.Sprintf("the member at %s %s", group.Members[0].Host, deaf)
	}
	for _, m := range group.Members {
		if slices.Contains(m.Partitions, p) {
			return fmt.Sprintf("the member at %s reads %v, and %s", m.Host, p, deaf)
		}
	}
	return fmt.Sprintf("no member of the group reads %v", p)
}
