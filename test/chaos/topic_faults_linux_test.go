package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kafkasidecar/kafka-sidecar/test/chaos/check"
)

// anyTopic is never the one for unclean elections.
func (in injector) anyTopic() *topic { return in.topics[in.IntN(2)] }

// onQuietTopic holds the producer, and has all records in the history before any can vanish.
func (in injector) onQuietTopic(tp *topic, do func(*topic)) {
	tp.busy.Lock()
	defer tp.busy.Unlock()
	tp.stopFeeding()
	tp.readBack()
	do(tp)
	tp.startFeeding()
}

func (in injector) addPartition() {
	in.onQuietTopic(in.anyTopic(), func(tp *topic) {
		in.during(check.Fault{Kind: check.AddPartition, Pod: check.AllPods, Log: tp.log(tp.partitions)}, func() {
			tp.partitions++
			attempt(in.t, func(ctx context.Context) error {
				updated, err := in.cluster.Admin.UpdatePartitions(ctx, int(tp.partitions), tp.name)
				if errors.Is(updated.Error(), kerr.InvalidPartitions) {
					return nil // The answer to an earlier attempt was lost.
				}
				return errors.Join(err, updated.Error())
			})
			in.ends(tp.name, tp.partitions)
		})
	})
}

// deleteRecords empties the partition that is furthest behind.
func (in injector) deleteRecords() {
	in.onQuietTopic(in.anyTopic(), func(tp *topic) {
		commits, behind := in.cluster.Commits(in.group, tp.name), int32(0)
		for p := range tp.partitions {
			if tp.read[p]-commits[p].At > tp.read[behind]-commits[behind].At {
				behind = p
			}
		}
		tp.starts[behind] = tp.read[behind]
		admin := kadm.NewClient(in.newClient())
		defer admin.Close()
		in.during(check.Fault{Kind: check.DeleteRecords, Pod: check.AllPods, Log: tp.log(behind), Offset: tp.read[behind]}, func() {
			attempt(in.t, func(ctx context.Context) error {
				deleted, err := admin.DeleteRecords(ctx, kadm.Offsets{tp.name: {behind: {Topic: tp.name, Partition: behind, At: tp.read[behind]}}})
				return errors.Join(err, deleted.Error())
			})
		})
	})
}

// recreateTopic takes the small topic, since its backlog goes undelivered.
func (in injector) recreateTopic() {
	in.onQuietTopic(in.topics[1], func(tp *topic) {
		in.during(check.Fault{Kind: check.RecreateTopic, Pod: check.AllPods, Log: tp.log(0)}, func() {
			in.deleteTopic(tp.name)
			tp.create()
			in.ends(tp.name, tp.partitions)
		})
	})
}

// reset moves one partition of the running group, twice as often back as forward.
func (in injector) reset() {
	tp := in.anyTopic()
	tp.busy.Lock()
	defer tp.busy.Unlock()
	partition := in.Int32N(tp.partitions)
	tp.stopFeeding()
	end := in.ends(tp.name, tp.partitions)[partition]
	tp.startFeeding()
	to := in.cluster.Commits(in.group, tp.name)[partition].At + in.Int64N(3000) - 2000
	to = min(max(to, tp.starts[partition]), end)
	in.during(check.Fault{Kind: check.Reset, Pod: check.AllPods, Log: tp.log(partition), Offset: to}, func() {
		args := []string{
			"offsets", "reset", "--brokers", in.cluster.Addr(),
			"--only", fmt.Sprintf("%s/%d", tp.name, partition), "--to", fmt.Sprint(to), "--execute", "--timeout", "60s",
		}
		if in.scenario.protocol == fixedPartitions {
			args = append(args, "--partitions", fmt.Sprint(partition))
		}
		tool := in.startProcess("reset", in.command(in.binary, args...))
		<-tool.done
		if !tool.cmd.ProcessState.Success() {
			in.t.Errorf("offsets reset failed:\n%s", endOfOutput(tool))
		}
	})
}
