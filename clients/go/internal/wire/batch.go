package wire

import "time"

// Batch is records of one partition.
type Batch struct {
	Topic     string
	Partition int32
	AckID     string
	Lane      string
	Follows   bool
	// Records stay encoded until a handler is about to get them.
	Records []EncodedRecord
}

func decodeBatch(data []byte) (*Batch, error) {
	b := &Batch{}
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			b.Topic = string(f.bytes())
		case 2<<3 | varint:
			b.Partition = int32(f.number)
		case 3<<3 | delimited:
			if b.Records == nil {
				b.Records = make([]EncodedRecord, 0, likelyRecords(len(data), len(f.bytes())))
			}
			b.Records = append(b.Records, f.bytes())
		case 4<<3 | delimited:
			b.AckID = string(f.bytes())
		case 5<<3 | delimited:
			b.Lane = string(f.bytes())
		case 6<<3 | varint:
			b.Follows = f.number != 0
		}
	}
	return b, f.err
}

// likelyRecords takes the first record of a batch for a usual one.
func likelyRecords(batchBytes, firstBytes int) int {
	const most = 1000
	return min(batchBytes/(firstBytes+1)+1, most)
}

// EncodedRecord is a Record as it came.
type EncodedRecord []byte

// Record is a decoded record. Its bytes are parts of the EncodedRecord, and nil when unset.
type Record struct {
	ID, Traceparent, DecodeError []byte
	Offset                       int64
	Timestamp                    time.Time
	Key, Value                   []byte
	Headers                      []RecordHeader
	Attempt                      int32
	KeySchema, ValueSchema       EncodedSchema
	Redriven, Replayed           bool
}

// RecordHeader is a header of a Record, with the exact bytes of its name.
type RecordHeader struct{ Key, Value []byte }

// EncodedSchema is a Schema as it came.
type EncodedSchema []byte

// Schema is what a key or value was decoded by.
type Schema struct {
	ID               int32
	Type, Name, GUID []byte
}

// AckID reads that field alone.
func (e EncodedRecord) AckID() string {
	for f := (fields{data: e}); f.next(); {
		if f.tag == 2<<3|delimited {
			return string(f.bytes())
		}
	}
	return ""
}

// Offset reads that field alone.
func (e EncodedRecord) Offset() int64 {
	for f := (fields{data: e}); f.next(); {
		if f.tag == 3<<3|varint {
			return int64(f.number)
		}
	}
	return 0
}

// Decode reuses the memory of headers.
func (e EncodedRecord) Decode(headers []RecordHeader) (r Record, err error) {
	r.Headers = headers[:0]
	f := fields{data: e}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			r.ID = f.bytes()
		case 3<<3 | varint:
			r.Offset = int64(f.number)
		case 4<<3 | delimited:
			r.Timestamp = nested(&f, decodeTime)
		case 5<<3 | delimited:
			r.Key = f.bytes()
		case 6<<3 | delimited:
			r.Value = f.bytes()
		case 7<<3 | delimited:
			r.Headers = append(r.Headers, nested(&f, decodeHeader))
		case 8<<3 | varint:
			r.Attempt = int32(f.number)
		case 9<<3 | delimited:
			r.Traceparent = f.bytes()
		case 10<<3 | delimited:
			r.ValueSchema = f.bytes()
		case 11<<3 | delimited:
			r.KeySchema = f.bytes()
		case 12<<3 | delimited:
			r.DecodeError = f.bytes()
		case 13<<3 | varint:
			r.Redriven = f.number != 0
		case 14<<3 | varint:
			r.Replayed = f.number != 0
		}
	}
	return r, f.err
}

func decodeHeader(data []byte) (h RecordHeader, err error) {
	var rawKey []byte
	f := fields{data: data}
	for f.next() {
		switch f.tag {
		case 1<<3 | delimited:
			h.Key = f.bytes()
		case 2<<3 | delimited:
			h.Value = f.bytes()
		case 3<<3 | delimited:
			rawKey = f.bytes()
		}
	}
	if rawKey != nil {
		h.Key = rawKey
	}
	return h, f.err
}

// Decode returns bytes that are parts of e.
func (e EncodedSchema) Decode() (s Schema, err error) {
	f := fields{data: e}
	for f.next() {
		switch f.tag {
		case 1<<3 | varint:
			s.ID = int32(f.number)
		case 2<<3 | delimited:
			s.Type = f.bytes()
		case 3<<3 | delimited:
			s.Name = f.bytes()
		case 4<<3 | delimited:
			s.GUID = f.bytes()
		}
	}
	return s, f.err
}
