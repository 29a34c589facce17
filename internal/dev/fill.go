package dev

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/cluster"
	"github.com/kafkasidecar/kafka-sidecar/internal/config"
	"github.com/kafkasidecar/kafka-sidecar/internal/embedded"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	"github.com/kafkasidecar/kafka-sidecar/internal/seed"
)

func registerSchemas(registry *embedded.Registry, files []SchemaFile) (seed.Subjects, error) {
	subjects := seed.Subjects{}
	var reader seed.SchemaReader
	for _, file := range files {
		schema, err := reader.Read(file.Path)
		if err != nil {
			return nil, fmt.Errorf("--schema %s: %w", file.Subject, err)
		}
		id, err := registry.Register(file.Subject, schema.Source)
		if err != nil {
			return nil, fmt.Errorf("--schema %s: %s: %w", file.Subject, file.Path, err)
		}
		subjects[file.Subject] = seed.Version{ID: id, Schema: schema}
	}
	return subjects, nil
}

// seeds holds each topic's records, in the order of their files.
type seeds map[string][]seedRecord

type seedRecord struct {
	record.Record
	// partition may be seed.AnyPartition.
	partition int32
}

func (s seeds) counts() map[string]int {
	counts := map[string]int{}
	for topic, records := range s {
		counts[topic] = len(records)
	}
	return counts
}

func readSeeds(files []SeedFile, subs []config.Subscription, subjects seed.Subjects) (seeds, error) {
	all := seeds{}
	for _, file := range files {
		records, err := readSeedFile(file, subs, subjects)
		if err != nil {
			return nil, fmt.Errorf("the seed of %s: %w", file.Topic, err)
		}
		all[file.Topic] = append(all[file.Topic], records...)
	}
	return all, nil
}

func readSeedFile(file SeedFile, subs []config.Subscription, subjects seed.Subjects) ([]seedRecord, error) {
	readers := readersOf(subs, file.Topic)
	if len(readers) == 0 {
		var read []string
		for _, sub := range subs {
			read = append(read, sub.Topics...)
		}
		return nil, fmt.Errorf("no subscription reads that topic; the settings name %s", strings.Join(read, ", "))
	}
	lines, err := seed.ReadFile(file.Path, file.Format)
	if err != nil {
		return nil, err
	}
	encoder := seed.Encoder{Topic: file.Topic, Subjects: subjects}
	for _, sub := range readers {
		encoder.Key, encoder.Value = encoder.Key || sub.DecodeKey, encoder.Value || sub.DecodeValue
	}
	records := make([]seedRecord, len(lines))
	// peeked is the topic that the lines came from. It may have another name here, but there may be only one.
	var peeked string
	for i, line := range lines {
		stored, err := encoder.Encode(line)
		switch {
		case err != nil:
		case stored.Size() > embedded.MaxRecordSize:
			err = fmt.Errorf("the record is larger than the limit of %d MiB", embedded.MaxRecordSize>>20)
		case line.Partition != seed.AnyPartition && !anyReads(readers, line.Partition):
			err = fmt.Errorf("the record is in partition %d, which --partitions leaves out", line.Partition)
		case line.Topic != "" && peeked != "" && line.Topic != peeked:
			err = fmt.Errorf("the file has records of %q and of %q; give each topic a file, as with sidecar peek --only TOPIC", peeked, line.Topic)
		case line.Topic != "":
			peeked = line.Topic
		}
		if err != nil {
			return nil, fmt.Errorf("%s: line %d: %w", file.Path, line.Line, err)
		}
		records[i] = seedRecord{stored, line.Partition}
	}
	return records, nil
}

func readersOf(subs []config.Subscription, topic string) []config.Subscription {
	return slices.DeleteFunc(slices.Clone(subs), func(sub config.Subscription) bool { return !reads(subs, sub, topic) })
}

// reads tells whether one of the subscriptions reads a topic. No pattern matches what another keeps for itself.
func reads(all []config.Subscription, sub config.Subscription, topic string) bool {
	selection := cluster.NewSelection(sub)
	isKept := slices.ContainsFunc(all, func(other config.Subscription) bool {
		return topic == other.CheckpointTopic || topic == other.RetryTopic
	})
	return selection.Names(topic) || selection.Matches(topic) && !isKept
}

func anyReads(subs []config.Subscription, partition int32) bool {
	return slices.ContainsFunc(subs, func(sub config.Subscription) bool { return readsPartition(sub, partition) })
}

// fillBroker makes the topics and writes the seeds. The sidecar makes its checkpoint
// and retry topics itself.
func (s *session) fillBroker(ctx context.Context, seeded seeds) error {
	kafka, subs := s.kafka, s.cfg.Subscriptions
	for topic, partitions := range partitionsNeeded(subs, seeded) {
		if err := kafka.CreateTopic(topic, partitions); err != nil {
			return err
		}
	}
	// A pattern does not tell which topics the app will publish to.
	kafka.CreateOnLookup(func(topic string) bool { return publisherOf(subs, topic) != nil })

	for topic, records := range seeded {
		var read []int32
		for number := range int32(len(kafka.Ends(topic))) {
			if anyReads(readersOf(subs, topic), number) {
				read = append(read, number)
			}
		}
		for number, records := range spread(records, read) {
			partition := record.Partition{Topic: topic, Number: number}
			if err := kafka.Write(ctx, partition, records...); err != nil {
				return err
			}
			s.seeded[partition] = int64(len(records))
		}
	}
	return nil
}

// partitionsNeeded has every topic that is named, with the fewest partitions that it may have.
func partitionsNeeded(subs []config.Subscription, seeded seeds) map[string]int32 {
	needed := map[string]int32{}
	need := func(topic string, partitions int32) {
		if config.IsTopicName(topic) {
			needed[topic] = max(needed[topic], partitions)
		}
	}
	for topic, records := range seeded {
		for _, r := range records {
			needed[topic] = max(needed[topic], r.partition+1)
		}
	}
	for _, sub := range subs {
		for _, topic := range sub.Topics {
			need(topic, slices.Max(append([]int32{0}, sub.Partitions...))+1)
		}
		for _, topic := range append(sub.Publishing.Named(), sub.DeadLetterTopic) {
			need(topic, 0)
		}
	}
	return needed
}

// spread places each record that names no partition among those that are read. One with
// a key goes where Java's client would put it. The others go to the first, and so keep their order.
func spread(records []seedRecord, read []int32) map[int32][]record.Record {
	byPartition := map[int32][]record.Record{}
	for _, r := range records {
		switch {
		case r.partition != seed.AnyPartition:
		case r.Key == nil:
			r.partition = read[0]
		default:
			r.partition = read[embedded.PartitionOf(r.Key, len(read))]
		}
		byPartition[r.partition] = append(byPartition[r.partition], r.Record)
	}
	return byPartition
}

// publisherOf returns the first subscription that may publish to a topic, or nil.
func publisherOf(subs []config.Subscription, topic string) *config.Subscription {
	for i := range subs {
		if subs[i].Publishing.Allows(topic) {
			return &subs[i]
		}
	}
	return nil
}
