package recover

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

const (
	// MetadataLimit is the default of the broker's offset.metadata.max.bytes.
	MetadataLimit = 4096
	// MaxDoneRanges of up to a thousand offsets each leave room in MetadataLimit
	// for MaxScattered further records, in whatever order those are acknowledged.
	MaxDoneRanges = 380
	MaxScattered  = 10_000

	metadataVersion = "sidecar1"
	checksumField   = " crc="
)

// Encode writes the position as ASCII for a commit's metadata. It drops the
// highest ranges that do not fit the limit, and returns what the text holds.
// The rest is never dropped, so the text can exceed a tiny limit.
func (p Position) Encode(limit int) (text string, stored Position) {
	kept := len(p.Done)
	text = p.Text()
	if len(text) > limit {
		kept = sort.Search(kept, func(n int) bool { return len(p.withRanges(n+1).Text()) > limit })
		text = p.withRanges(kept).Text()
	}
	stored = p.withRanges(kept)
	stored.Done = slices.Clone(stored.Done)
	return text, stored
}

// WithoutDone is the position without the ranges that are done above its offset.
func (p Position) WithoutDone() Position { return p.withRanges(0) }

func (p Position) withRanges(n int) Position {
	p.Done = p.Done[:n]
	if n == 0 {
		p.Done, p.DoneEpoch = nil, record.NoEpoch
	}
	return p
}

// Text is the whole position as metadata, whatever its length.
func (p Position) Text() string {
	var b strings.Builder
	field := func(name, value string) {
		if value != "" {
			b.WriteString(" " + name + "=" + url.QueryEscape(value))
		}
	}
	number := func(name string, value, absent int64) {
		if value > absent {
			field(name, strconv.FormatInt(value, 10))
		}
	}
	b.WriteString(metadataVersion)
	number("offset", p.Offset, -1)
	field("topic", p.TopicID)
	field("cluster", p.ClusterID)
	number("epoch", int64(p.Epoch), -1)
	number("gap", min(p.Gap, p.Offset), 0)
	number("time", p.ResumeTime, 0)
	number("attempts", int64(p.Attempts), 0)
	number("retry-at", p.RetryAt, 0)
	number("deaths", int64(p.Crashes), 0)
	number("suspects-from", p.Suspects.From, 0)
	number("suspects-to", p.Suspects.To, 0)
	field("reset", p.ResetID)
	number("generation", p.Generation, 0)
	field("last", encodeFingerprint(p.Fingerprint))
	field("parked", encodeParked(p.Parked))
	if len(p.Done) > 0 {
		number("done-epoch", int64(p.DoneEpoch), -1)
		field("done", EncodeRanges(p.Offset, p.Done))
	}
	return b.String() + checksumField + checksum(b.String())
}

func checksum(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

// DecodePosition reads a commit's metadata. It returns false for metadata that is foreign,
// damaged or written for another offset. It passes over fields that a later release may
// add.
func DecodePosition(metadata string, offset int64) (Position, bool) {
	body, sum, _ := strings.Cut(metadata, checksumField)
	fields, ours := strings.CutPrefix(body, metadataVersion+" ")
	if !ours || sum != checksum(body) {
		return Position{}, false
	}
	p := Position{Progress: record.ProgressAt(-1)}
	var ranges string
	for field := range strings.SplitSeq(fields, " ") {
		name, escaped, _ := strings.Cut(field, "=")
		value, err := url.QueryUnescape(escaped)
		if err != nil || !p.set(name, value) {
			return Position{}, false
		}
		if name == "done" {
			ranges = value
		}
	}
	if offset < 0 || p.Offset != offset || p.Gap > offset || p.Suspects.From > p.Suspects.To {
		return Position{}, false
	}
	done, ok := DecodeRanges(offset, ranges)
	if !ok {
		return Position{}, false
	}
	p.Done = done
	return p.withRanges(len(done)), true
}

func (p *Position) set(name, value string) bool {
	switch name {
	case "offset":
		return parseCount(value, &p.Offset)
	case "epoch":
		return parseCount(value, &p.Epoch)
	case "gap":
		return parseCount(value, &p.Gap)
	case "time":
		return parseCount(value, &p.ResumeTime)
	case "attempts":
		return parseCount(value, &p.Attempts)
	case "retry-at":
		return parseCount(value, &p.RetryAt)
	case "generation":
		return parseCount(value, &p.Generation)
	case "last":
		p.Fingerprint = decodeFingerprint(value)
		return p.Fingerprint != nil
	case "parked":
		p.Parked = decodeParked(value)
		return p.Parked != nil
	case "deaths":
		return parseCount(value, &p.Crashes)
	case "suspects-from":
		return parseCount(value, &p.Suspects.From)
	case "suspects-to":
		return parseCount(value, &p.Suspects.To)
	case "done-epoch":
		return parseCount(value, &p.DoneEpoch)
	case "topic":
		p.TopicID = value
	case "cluster":
		p.ClusterID = value
	case "reset":
		p.ResetID = value
	}
	return true
}

func parseCount[T int32 | int64](text string, into *T) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	*into = T(n)
	return err == nil && n >= 0 && int64(*into) == n
}
