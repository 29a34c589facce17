package offsets

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/config/textfile"
	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

// The limits of a file to import. Each bounds what a small part of a file can cost in memory or time.
const (
	maxFileBytes = 64 << 20
	maxLines     = 1_000_000
	maxRows      = 100_000
	// maxToolLineBytes is for the output of Kafka's tool. An export may be one line.
	maxToolLineBytes = 64 << 10
	// maxDoneRanges is for an export's ranges of acknowledged offsets.
	maxDoneRanges = 4_000_000
)

const importInParts = "check that it is the right file, or import it in parts, with --topic for each"

var (
	errFileTooLarge = fmt.Errorf("it is larger than %d MiB; %s", maxFileBytes>>20, importInParts)
	errTooManyLines = fmt.Errorf("it has more than %d lines; %s", maxLines, importInParts)
	errTooManyRows  = fmt.Errorf("it lists more than %d partitions; %s", maxRows, importInParts)
)

// File is the positions in a file to import.
type File struct {
	name string
	rows []row
	// export says that it is our own format, which shows by itself that it is whole.
	export        bool
	severalGroups bool
}

type row struct {
	line      int
	group     string
	partition record.Partition
	// position is nil when the file says that the partition has none.
	position *recovery.Position
	// open says that the file ends in this row's offset, which may lack digits.
	open bool
}

// ReadFile reads an export, or the table or CSV of kafka-consumer-groups.sh. Of
// a file with several groups it keeps the given one. Its error carries exit code 2.
func ReadFile(name string, r io.Reader, group string) (*File, error) {
	file, err := parse(r, group)
	if err == nil {
		err = file.keep(group)
	}
	if err != nil {
		return nil, exit.Usage(fmt.Errorf("%s: %w", name, err))
	}
	file.name = name
	return file, nil
}

func parse(r io.Reader, group string) (*File, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	if strings.Count(text, "\n") > maxLines {
		return nil, errTooManyLines
	}
	if export, line := findExport(text); line > 0 {
		return parseExport([]byte(export), line)
	}
	return parseToolOutput(strings.Split(text, "\n"), group)
}

// findExport returns an export without the prompts and messages around it, and the
// number of its first line. That is 0 if there is none.
func findExport(text string) (export string, number int) {
	pasted := false
	for line := range strings.Lines(text) {
		number++
		start := strings.TrimSpace(line)
		// Below other text, a brace may also start a line of some program's log.
		if strings.HasPrefix(start, "{") && !isWarning(start) && (!pasted || start == "{" || strings.HasPrefix(start, `{"version"`)) {
			if end := strings.LastIndex(text, "\n}"); end >= 0 && !strings.Contains(text[end:], "{") {
				return text[:end+len("\n}")], number
			}
			return strings.TrimRight(text, "` \t\n"), number
		}
		pasted = pasted || start != "" && !isWarning(start)
		text = text[len(line):]
	}
	return "", 0
}

// readText returns the text of a file of up to maxFileBytes.
func readText(r io.Reader) (string, error) {
	if file, ok := r.(fs.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
			return "", errFileTooLarge
		}
	}
	limited := &io.LimitedReader{R: r, N: maxFileBytes + 1}
	text, err := textfile.Decode(limited)
	if limited.N == 0 {
		return "", errFileTooLarge
	}
	return text, err
}

// add leaves out the rows that keep has no use for, so that the output for all
// of a cluster's groups can be read.
func (f *File) add(r row, group string) error {
	if len(f.rows) > 0 && r.group != f.rows[0].group {
		if f.severalGroups && r.group != group {
			return nil
		}
		f.severalGroups = true
	}
	if len(f.rows) == maxRows {
		return errTooManyRows
	}
	f.rows = append(f.rows, r)
	return nil
}

// keep takes a file of one group whatever its name, since moving to a group of
// another name is a reason to import.
func (f *File) keep(group string) error {
	if other := slices.IndexFunc(f.rows, func(r row) bool { return r.group != f.rows[0].group }); other >= 0 {
		if !slices.ContainsFunc(f.rows, func(r row) bool { return r.group == group }) {
			return lineError(f.rows[other].line, "the file holds several groups, such as %q and %q, and none is %q", f.rows[0].group, f.rows[other].group, group)
		}
		f.rows = slices.DeleteFunc(f.rows, func(r row) bool { return r.group != group })
	}
	seen := map[record.Partition]row{}
	for _, r := range f.rows {
		if first, twice := seen[r.partition]; twice && first.offset() != r.offset() {
			return lineError(r.line, "%q has another offset on line %d", r.partition, first.line)
		}
		seen[r.partition] = r
	}
	if !slices.ContainsFunc(f.rows, func(r row) bool { return r.position != nil }) {
		return errors.New("it holds no offset")
	}
	return nil
}

func (r row) offset() int64 {
	if r.position == nil {
		return recovery.Unknown
	}
	return r.position.Offset
}

func lineError(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}
