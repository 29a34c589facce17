package offsets

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// ImportOptions say how a file is put back.
type ImportOptions struct {
	// ByTime is for a log whose offsets differ from those of the export.
	ByTime bool
	// Partial accepts output of Kafka's tool that lacks partitions.
	Partial bool
}

// PlanImport changes nothing, and refuses the whole file for one bad line.
func (g *Group) PlanImport(ctx context.Context, file *File, options ImportOptions) (*Plan, error) {
	if options.ByTime && !file.export {
		return nil, file.refuse(errors.New("--by time needs a file of `sidecar offsets export`, because Kafka's tool saves no times"))
	}
	v, err := g.load(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := file.match(v.partitions, options.Partial)
	if err != nil {
		return nil, file.refuse(err)
	}
	var moving []record.Partition
	var warnings []string
	for _, p := range v.partitions {
		if rows[p].position != nil {
			moving = append(moving, p)
		} else {
			warnings = append(warnings, fmt.Sprintf("%s has no offset in the file and stays as it is", p))
		}
	}
	plan, err := g.plan(ctx, v, moving, func(e recovery.Evidence) (recovery.Position, error) {
		r := rows[e.Partition]
		if options.ByTime {
			return e.ByTime(*r.position)
		}
		position, err := r.byOffset(e)
		if err != nil {
			err = file.refuse(lineError(r.line, "%w", err))
		}
		return position, err
	})
	if err != nil {
		return nil, err
	}
	for _, m := range plan.Moves {
		if saved := rows[m.partition()].position; options.ByTime && m.To == m.log.Start && saved.Offset > 0 {
			warnings = append(warnings, fmt.Sprintf("%s starts at its earliest record, as it does when none is as new as the saved time; "+
				"if this log is a copy, check that it has caught up", m.partition()))
		}
	}
	plan.Warnings = append(plan.Warnings, warnings...)
	return plan, nil
}

func (f *File) refuse(err error) error { return exit.Usage(fmt.Errorf("%s: %w", f.name, err)) }

// match pairs the rows with the partitions that the group reads. Only a missing
// partition shows that the tool's output was cut between two lines.
func (f *File) match(partitions []record.Partition, partial bool) (map[record.Partition]row, error) {
	rows := map[record.Partition]row{}
	for _, r := range f.rows {
		if _, read := slices.BinarySearchFunc(partitions, r.partition, record.Partition.Compare); read {
			rows[r.partition] = r
		} else if slices.ContainsFunc(partitions, func(p record.Partition) bool { return p.Topic == r.partition.Topic }) {
			return nil, lineError(r.line, "topic %s has no partition %d, or --partitions leaves it out", r.partition.Topic, r.partition.Number)
		} else {
			return nil, lineError(r.line, "topic %.249q does not exist here, or --topic does not select it; delete the line or add the topic", r.partition.Topic)
		}
	}
	for _, p := range partitions {
		if _, listed := rows[p]; !listed && !f.export && !partial {
			return nil, lineError(f.rows[len(f.rows)-1].line, "the file ends without %s, so it may be cut short; if it is whole, add --partial", p)
		}
	}
	return rows, nil
}

func (r row) byOffset(e recovery.Evidence) (recovery.Position, error) {
	saved := *r.position
	if !e.Identity.Holds(saved) {
		return saved, fmt.Errorf("the offset of %s is from another cluster or a former topic of this name, and means nothing here; use --by time", e.Partition)
	}
	if r.open && saved.Offset > 0 && saved.Offset <= e.Log.End/10 {
		return saved, fmt.Errorf("the file ends in the offset %d without a line break, so it may be cut short; if it is whole, add one", saved.Offset)
	}
	err := inLog(e, saved.Offset)
	if n := len(saved.Done); n > 0 && err == nil {
		err = inLog(e, saved.Done[n-1].To)
	}
	// A saved epoch lets the sidecar notice a truncation since the export.
	if saved.Epoch == record.NoEpoch {
		saved.Epoch = e.Log.Epoch
	}
	saved.TopicID, saved.ClusterID, saved.Generation = e.Identity.TopicID, e.Identity.ClusterID, e.Identity.Generation
	saved.ResumeTime = min(saved.ResumeTime, e.Now.UnixMilli())
	return saved, err
}
