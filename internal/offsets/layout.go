package offsets

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

var (
	digits = regexp.MustCompile(`^\d+$`)
	// spreadsheetNumber also matches what a spreadsheet makes of digits.
	spreadsheetNumber = regexp.MustCompile(`^\d+(\.0+)?$`)
	topicName         = regexp.MustCompile(`^[\w.-]+$`)
)

// layout says how to read the rows of a table or a CSV.
type layout struct {
	// separator is a space for a table that is padded with them.
	separator rune
	// The others are column numbers. A file without a group has -1 there.
	columns, group, topic, partition, offset int
}

var separators = []rune{',', ';', '\t', ' '}

func split(line string, separator rune) []string {
	if separator == ' ' {
		return strings.Fields(line)
	}
	fields := strings.Split(line, string(separator))
	// A CSV reader costs 4 KiB, so only a line with quotes gets one.
	if strings.Contains(line, `"`) {
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
		var err error
		if fields, err = reader.Read(); err != nil {
			return nil
		}
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields
}

func headerLayout(line string) *layout {
	line = strings.ToUpper(line)
	if !strings.Contains(line, "PARTITION") {
		return nil
	}
	for _, separator := range separators {
		names := split(line, separator)
		l := layout{separator: separator, columns: len(names), group: slices.Index(names, "GROUP"), topic: slices.Index(names, "TOPIC"), partition: slices.Index(names, "PARTITION")}
		l.offset = slices.IndexFunc(names, func(name string) bool { return name == "CURRENT-OFFSET" || name == "NEW-OFFSET" || name == "OFFSET" })
		if min(l.topic, l.partition, l.offset) >= 0 {
			return &l
		}
	}
	return nil
}

// csvLayout takes a line for the first row of --export, which has no header, if
// a number stands where one should. A damaged row is then refused, not passed over.
func csvLayout(line string) *layout {
	for _, separator := range separators[:3] {
		fields := split(line, separator)
		if n := max(len(fields), 3); len(fields) >= 2 && n <= 4 && slices.ContainsFunc(fields[n-2:], spreadsheetNumber.MatchString) {
			return &layout{separator: separator, columns: n, group: n - 4, topic: n - 3, partition: n - 2, offset: n - 1}
		}
	}
	return nil
}

// describeLayout takes a line for a row of --describe whose header is gone, as after grep.
// The lag, which is the end less the offset, shows which version printed it.
func describeLayout(line string) *layout {
	fields := strings.Fields(line)
	for _, l := range []layout{
		{separator: ' ', columns: 8, group: -1, topic: 0, partition: 1, offset: 2},
		{separator: ' ', columns: 9, group: 0, topic: 1, partition: 2, offset: 3},
		{separator: ' ', columns: 10, group: 0, topic: 1, partition: 2, offset: 4},
	} {
		if len(fields) != l.columns || !digits.MatchString(fields[l.partition]) {
			continue
		}
		offset, badOffset := strconv.ParseInt(fields[l.offset], 10, 64)
		end, badEnd := strconv.ParseInt(fields[l.offset+1], 10, 64)
		lag := fields[l.offset+2]
		if badEnd == nil && (badOffset == nil && lag == strconv.FormatInt(end-offset, 10) || fields[l.offset] == "-" && lag == "-") {
			return &l
		}
	}
	return nil
}

// resemblesRow tells a row, however damaged, from a prompt or a message. It is handed
// the group and the topic that the rows have had so far.
func (l layout) resemblesRow(line, group, topic string) bool {
	fields := split(line, l.separator)
	field := func(column int) string {
		if column < 0 || column >= len(fields) {
			return ""
		}
		return fields[column]
	}
	switch {
	case topic != "" && field(l.topic) == topic, group != "" && field(l.group) == group && topicName.MatchString(field(l.topic)):
		return true
	case l.separator != ' ':
		return csvLayout(line) != nil || digits.MatchString(field(l.partition)) && len(fields) == l.columns
	}
	return digits.MatchString(field(l.partition)) && (digits.MatchString(field(l.offset)) || field(l.offset) == "-")
}

// read is told whether the file ends in this line, without a line break.
func (l layout) read(line, group string, unended bool) (row, error) {
	fields := split(line, l.separator)
	if rest, ours := strings.CutPrefix(line, group+" "); ours && l.separator == ' ' && l.group == 0 {
		fields = append([]string{group}, strings.Fields(rest)...)
	}
	least := l.columns
	if !unended && max(l.group, l.topic, l.partition, l.offset) < l.columns-1 {
		// The table's last column is a client id, which may be empty.
		least--
	}
	if len(fields) < least {
		return row{}, fmt.Errorf("%.200q has %d of %d columns; the file is cut short or damaged", line, len(fields), l.columns)
	}
	// A client id may also hold spaces.
	if len(fields) > l.columns && (l.separator != ' ' || l.offset == l.columns-1) {
		return row{}, fmt.Errorf("%.200q has more than %d columns", line, l.columns)
	}
	r := row{partition: record.Partition{Topic: fields[l.topic]}, open: unended && l.offset == l.columns-1}
	if l.group >= 0 {
		r.group = fields[l.group]
	}
	if r.partition.Topic == "-" {
		return r, nil
	}
	number, err := strconv.ParseUint(fields[l.partition], 10, 31)
	if err != nil {
		return row{}, fmt.Errorf("the partition %.40q is not a whole number", fields[l.partition])
	}
	r.partition.Number = int32(number)
	if fields[l.offset] == "-" {
		return r, nil
	}
	offset, err := strconv.ParseUint(fields[l.offset], 10, 63)
	if err != nil {
		return row{}, fmt.Errorf("the offset %.40q must be digits only", fields[l.offset])
	}
	r.position = &recovery.Position{Progress: record.ProgressAt(int64(offset))}
	return r, nil
}
