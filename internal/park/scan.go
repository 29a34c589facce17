package park

import "github.com/kafkasidecar/kafka-sidecar/internal/record"

// Scan works out, from the records of one retry partition in their order, what is
// parked for some source partitions. It keeps no record's bytes.
type Scan struct {
	group  string
	extent Extent
	// sources goes by the partition's number, which is all that a tombstone tells.
	sources map[int32][]*Found
}

// Found is what a scan has found for one source partition.
type Found struct {
	source, retries record.Partition
	// expected is the mark that the partition's position holds, or nil.
	expected *record.ParkedMark
	// displaced is set if another record stands where that mark's first or last copy stood.
	displaced error
	// sawMarked says that a record stands at either of those offsets.
	sawMarked bool

	entries     map[ID]*entry
	generations map[uint64]int64
	unreadable  map[ID]*unreadableCopy
	// mark is of the copies that were seen, but for First.
	mark record.ParkedMark
}

// NewScan starts a scan of a partition that has at least the extent.
func NewScan(group string, extent Extent) *Scan {
	return &Scan{group: group, extent: extent, sources: map[int32][]*Found{}}
}

// Want has the scan look for a partition's records. It must come before the first Add.
func (s *Scan) Want(source record.Partition, expected *record.ParkedMark) *Found {
	f := &Found{
		source: source, retries: s.extent.Partition, expected: expected,
		entries: map[ID]*entry{}, generations: map[uint64]int64{}, unreadable: map[ID]*unreadableCopy{},
		mark: record.ParkedMark{TopicID: s.extent.TopicID, Partition: s.extent.Partition.Number, Epoch: s.extent.Log.Epoch},
	}
	s.sources[source.Number] = append(s.sources[source.Number], f)
	return f
}

// Add takes the partition's next records.
func (s *Scan) Add(records []record.Record) {
	for _, same := range s.sources {
		for _, f := range same {
			f.checkMark(s.group, records)
		}
	}
	for i := range records {
		stored := &records[i]
		id, ours := ParseKey(s.group, stored.Key)
		if !ours || len(s.sources[id.Partition]) == 0 {
			continue
		}
		var c Copy
		var damage error
		if stored.Value != nil {
			c, damage = Decode(id, stored.Key, stored.Value)
		}
		for _, f := range s.sources[id.Partition] {
			delete(f.entries, id)
			delete(f.unreadable, id)
			switch {
			case damage != nil:
				f.unreadable[id] = &unreadableCopy{id: id, at: stored.Offset, cause: damage}
			case c.Topic == f.source.Topic:
				f.add(&c, stored)
			}
		}
	}
}

// checkMark looks at the first copy too, since the last may have gone to a new log that
// other partitions had grown past the one before it.
func (f *Found) checkMark(group string, records []record.Record) {
	mark := f.expected
	if mark == nil || len(records) == 0 || mark.Last < records[0].Offset || mark.First > records[len(records)-1].Offset {
		return
	}
	for i := range records {
		r := &records[i]
		f.sawMarked = f.sawMarked || r.Offset == mark.First || r.Offset == mark.Last
		if r.Offset == mark.Last && keySum(r.Key) != mark.LastKey || r.Offset == mark.First && !f.mayBeOwnCopy(group, r) {
			f.displaced = Lost("offset %d of the retry topic's partition %d no longer holds the record that was parked there", r.Offset, mark.Partition)
		}
	}
}

// mayBeOwnCopy is also true for a copy whose topic cannot be read.
func (f *Found) mayBeOwnCopy(group string, stored *record.Record) bool {
	id, ours := ParseKey(group, stored.Key)
	if !ours || id.Partition != f.source.Number || stored.Value == nil {
		return false
	}
	c, err := Decode(id, stored.Key, stored.Value)
	return err != nil || c.Topic == f.source.Topic
}

func (f *Found) add(c *Copy, stored *record.Record) {
	f.entries[c.ID] = &entry{
		id: c.ID, key: keyHash(c.ID, c.Record.Key), at: stored.Offset, due: c.Due, parkedAt: c.ParkedAt,
		checksum: c.checksum, size: int32(len(stored.Value)), state: resting, mayHaveCopy: true,
	}
	f.generations[c.ID.Log] = max(f.generations[c.ID.Log], c.Generation)
	f.mark.Last, f.mark.LastKey, f.mark.Epoch = stored.Offset, keySum(stored.Key), max(f.mark.Epoch, stored.Epoch)
}

// Check fails with a LossError if the records themselves show a loss.
func (f *Found) Check() error {
	if f.displaced != nil {
		return f.displaced
	}
	return f.unreadableLoss()
}

// Disproves tells whether a scan that shows no loss outweighs one that was seen before it.
// Without topic ids that takes a copy in its place, since a new log may have only markers there.
func (f *Found) Disproves(loss *LossError) bool {
	return !loss.Displaced && (f == nil || f.expected == nil || f.expected.TopicID != "" || f.sawMarked)
}

// Len counts the parked records. A nil Found has none.
func (f *Found) Len() int {
	if f == nil {
		return 0
	}
	return len(f.entries)
}

// Offset is where the record's copy is, if it is parked.
func (f *Found) Offset(id ID) (int64, bool) {
	if e := f.entries[id]; e != nil {
		return e.at, true
	}
	return 0, false
}

// IsEmpty tells whether an index would start with nothing to do.
func (f *Found) IsEmpty() bool { return f == nil || len(f.entries)+len(f.unreadable) == 0 }
