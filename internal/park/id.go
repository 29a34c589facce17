package park

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// ID is a record's id, as record.IDs writes it, taken apart.
type ID struct {
	// Log is a hash of the topic's name and id.
	Log       uint64
	Offset    int64
	Epoch     int32
	Partition int32
}

func (id ID) String() string {
	text := fmt.Sprintf("%016x-%d-%d", id.Log, id.Partition, id.Offset)
	if id.Epoch < 0 {
		return text
	}
	return text + "-" + strconv.Itoa(int(id.Epoch))
}

// ParseID is false for any text that String would not write.
func ParseID(text string) (ID, bool) {
	const logDigits = 16
	log, rest, _ := strings.Cut(text, "-")
	partition, rest, _ := strings.Cut(rest, "-")
	offset, epoch, hasEpoch := strings.Cut(rest, "-")
	hash, err := strconv.ParseUint(log, 16, 64)
	valid := err == nil && len(log) == logDigits && log == strings.ToLower(log)
	number := func(digits string, bits int) uint64 {
		n, err := strconv.ParseUint(digits, 10, bits)
		valid = valid && err == nil && (digits[0] != '0' || len(digits) == 1)
		return n
	}
	id := ID{Log: hash, Partition: int32(number(partition, 31)), Offset: int64(number(offset, 63)), Epoch: record.NoEpoch}
	if hasEpoch {
		id.Epoch = int32(number(epoch, 31))
	}
	return id, valid
}

// logOf is the Log of the ids that are made from a partition's LogID.
func logOf(p record.Partition, logID string) uint64 {
	id, _ := ParseID(record.NewIDs(p, logID).Of(&record.Record{}))
	return id.Log
}

// Key is the key of a record's copies and of its tombstone in the retry topic.
func Key(group string, id ID) []byte { return []byte(group + "/" + id.String()) }

// ParseKey is false for another group's key, and for a foreign one.
func ParseKey(group string, key []byte) (ID, bool) {
	if len(key) <= len(group) || string(key[:len(group)]) != group || key[len(group)] != '/' {
		return ID{}, false
	}
	return ParseID(string(key[len(group)+1:]))
}

// keySum is the LastKey of a mark.
func keySum(key []byte) uint32 { return crc32.ChecksumIEEE(key) }
