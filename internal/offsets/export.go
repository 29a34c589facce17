package offsets

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

const exportVersion = 1

// Export is a group's place, as the file holds it.
type Export struct {
	Version    int       `json:"version"`
	Group      string    `json:"group"`
	Time       time.Time `json:"time"`
	Partitions []Saved   `json:"partitions"`
}

// Saved is one partition of an export.
type Saved struct {
	Topic     string `json:"topic"`
	Partition *int32 `json:"partition"`
	// Offset is null when the partition had no position.
	Offset     *int64    `json:"offset"`
	TopicID    string    `json:"topicId,omitempty"`
	ClusterID  string    `json:"clusterId,omitempty"`
	ResumeTime time.Time `json:"resumeTime,omitzero"`
	// Metadata adds the ranges that are done above the offset. It is ignored once
	// someone edits the offset.
	Metadata string `json:"metadata,omitempty"`
}

// Export saves each partition's commit, else its checkpoint.
func (g *Group) Export(ctx context.Context) (export *Export, warnings []string, err error) {
	v, err := g.look(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := firstFailure(v.partitions, v.failures); err != nil {
		return nil, nil, err
	}
	warnings = v.warnings()
	positions, logs := map[record.Partition]recovery.Position{}, map[record.Partition]cluster.Log{}
	for _, p := range v.partitions {
		e := v.evidence[p]
		switch last := e.Last(); {
		case last == nil && v.storeErr != nil && !errors.Is(v.storeErr, cluster.ErrUnknownTopic) && !errors.Is(v.storeErr, recovery.ErrUnusable):
			return nil, nil, fmt.Errorf("%s has no commit, and %w", p, v.storeErr)
		case last == nil:
			warnings = append(warnings, fmt.Sprintf("%s has no position to save", p))
		case e.Identity.Holds(*last):
			last.TopicID, last.ClusterID = e.Identity.TopicID, e.Identity.ClusterID
			positions[p], logs[p] = *last, e.Log
		default:
			positions[p] = *last
		}
	}
	if len(positions) == 0 {
		return nil, nil, fmt.Errorf("group %q has no commit and no checkpoint to save; check --group and --topic", g.sub.Group)
	}
	if err := g.addResumeTimes(ctx, positions, logs); err != nil {
		return nil, nil, err
	}
	return newExport(g.sub.Group, time.Now(), v.partitions, positions), warnings, nil
}

func newExport(group string, now time.Time, partitions []record.Partition, positions map[record.Partition]recovery.Position) *Export {
	export := &Export{Version: exportVersion, Group: group, Time: now.UTC().Truncate(time.Second)}
	for _, p := range partitions {
		saved := Saved{Topic: p.Topic, Partition: &p.Number}
		if position, has := positions[p]; has {
			position.ResetID = ""
			saved.Offset, saved.TopicID, saved.ClusterID = &position.Offset, position.TopicID, position.ClusterID
			saved.Metadata, _ = position.Encode(recovery.MetadataLimit)
			if position.ResumeTime > 0 {
				saved.ResumeTime = time.UnixMilli(position.ResumeTime).UTC()
			}
		}
		export.Partitions = append(export.Partitions, saved)
	}
	return export
}

// parseExport takes the text from the opening brace on, and the line of that.
func parseExport(text []byte, firstLine int) (*File, error) {
	lineAt := func(offset int64) int {
		return firstLine + bytes.Count(text[:min(int(offset), len(text))], []byte("\n"))
	}
	var export Export
	if err := json.Unmarshal(text, &export); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, lineError(lineAt(syntax.Offset), "the export is cut short or damaged: %v", err)
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, lineError(lineAt(mismatch.Offset), "%s cannot be %s", mismatch.Field, mismatch.Value)
		}
		if bad, ok := errors.AsType[*time.ParseError](err); ok {
			return nil, lineError(lineAt(int64(max(bytes.Index(text, []byte(`"`+bad.Value+`"`)), 0))), "%.40q is not an RFC 3339 time such as 2026-01-31T08:00:00Z", bad.Value)
		}
		return nil, fmt.Errorf("the export is damaged: %w", err)
	}
	if export.Version != exportVersion {
		return nil, lineError(firstLine, "this is not a file of `sidecar offsets export` in version %d", exportVersion)
	}
	starts := partitionStarts(text)
	if len(starts) != len(export.Partitions) {
		return nil, lineError(firstLine, `the export must have one list named "partitions"`)
	}
	file := &File{export: true}
	for i, saved := range export.Partitions {
		line := lineAt(starts[i])
		if saved.Partition == nil || saved.Topic == "" {
			return nil, lineError(line, "the topic or the partition is missing")
		}
		file.rows = append(file.rows, row{line: line, partition: record.Partition{Topic: saved.Topic, Number: *saved.Partition}, position: saved.position()})
	}
	return file, nil
}

// partitionStarts finds where the elements of a valid export's list begin.
func partitionStarts(text []byte) (starts []int64) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for _, _ = decoder.Token(); decoder.More(); {
		if name, _ := decoder.Token(); name == "partitions" {
			break
		}
		if decoder.Decode(new(json.RawMessage)) != nil {
			return nil
		}
	}
	if open, _ := decoder.Token(); open != json.Delim('[') {
		return nil
	}
	for decoder.More() {
		var raw json.RawMessage
		if decoder.Decode(&raw) != nil {
			return nil
		}
		starts = append(starts, decoder.InputOffset()-int64(len(raw)))
	}
	return starts
}

func (s Saved) position() *recovery.Position {
	if s.Offset == nil {
		return nil
	}
	position, intact := recovery.DecodePosition(s.Metadata, *s.Offset)
	if !intact {
		position.Progress = record.ProgressAt(*s.Offset)
	}
	position.TopicID, position.ClusterID, position.ResumeTime = s.TopicID, s.ClusterID, max(s.ResumeTime.UnixMilli(), 0)
	return &position
}
