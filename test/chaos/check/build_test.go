package check

import "time"

var orders = Log{Partition: Partition{Topic: "orders"}}

func ms(n int) Time { return Time(n) * time.Millisecond }

// builder writes histories of one partition, in milliseconds. The record at
// offset n has the number n+100, and the key "even" or "odd".
type builder struct{ History }

// newBuilder gives a log of four records and a transaction's marker, read by pod 0.
func newBuilder(ordering string) *builder {
	b := &builder{History{
		Settings: Settings{Ordering: ordering, OpenBatches: 1, Prompt: time.Second},
		Records:  map[Log][]Record{}, Ends: map[Log]int64{orders: 5},
	}}
	for offset := range int64(4) {
		b.Records[orders] = append(b.Records[orders], Record{Number: offset + 100, Offset: offset, Key: []string{"even", "odd"}[offset%2]})
	}
	return b
}

func (b *builder) deliver(at, pod int, offsets ...int64) *Delivery {
	d := &Delivery{At: ms(at), Pod: pod, Partition: orders.Partition, Offsets: offsets}
	for _, offset := range offsets {
		d.Numbers = append(d.Numbers, offset+100)
	}
	b.Deliveries = append(b.Deliveries, d)
	return d
}

// say adds a verdict on the whole delivery that is accepted at once.
func (d *Delivery) say(at int, verb Verb) *Verdict {
	v := &Verdict{At: ms(at), Verb: verb, Reply: &Reply{At: ms(at + 1)}}
	for i := range d.Numbers {
		v.Indexes = append(v.Indexes, i)
	}
	d.Verdicts = append(d.Verdicts, v)
	return v
}

func (v *Verdict) refuse() { v.Reply.Refused = v.Indexes }

// handle delivers records one by one, each acknowledged before the next.
func (b *builder) handle(at, pod int, offsets ...int64) {
	for i, offset := range offsets {
		b.deliver(at+10*i, pod, offset).say(at+10*i+5, Ack)
	}
}

func (b *builder) commit(at int, offset int64) {
	b.Commits = append(b.Commits, Commit{At: ms(at), Log: orders, Offset: offset})
}

func (b *builder) fault(from, to int, kind Kind, pod int, offset int64) {
	b.Faults = append(b.Faults, Fault{From: ms(from), To: ms(to), Kind: kind, Pod: pod, Log: orders, Offset: offset})
}

func (b *builder) tenure(from, to, pod int, orderly bool) {
	b.Tenures = append(b.Tenures, Tenure{From: ms(from), To: ms(to), Pod: pod, Partition: orders.Partition, Orderly: orderly})
}

func (b *builder) report(at int, cause string, from, to int64) {
	b.Recoveries = append(b.Recoveries, Recovery{At: ms(at), Partition: orders.Partition, Cause: cause, Old: from, New: to})
}

// letter dead-letters the record at the offset.
func (b *builder) letter(at int, offset int64) {
	b.DeadLetters = append(b.DeadLetters, DeadLetter{At: ms(at), Number: offset + 100, Offset: int64(len(b.DeadLetters))})
}
