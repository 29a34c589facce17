package offsets

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

const maxFileBytes = 256 << 20

// File is the positions in a file to import.
type File struct {
	name string
	rows []row
	// export says that it is our own format, which shows by itself that it is whole.
	export bool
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
	// PowerShell redirects to UTF-16.
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxFileBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	lines := strings.Split(string(text), "\n")
	// A warning that was redirected along may stand above an export too.
	if first := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" && !isWarning(line) }); first >= 0 && strings.HasPrefix(strings.TrimSpace(lines[first]), "{") {
		return parseExport([]byte(strings.TrimRight(strings.Join(lines[first:], "\n"), "` \t\n")), first+1)
	}
	return parseToolOutput(lines, group)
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
