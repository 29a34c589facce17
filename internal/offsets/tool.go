package offsets

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
)

var (
	warningLine = regexp.MustCompile(`(?i)^(consumer group '|warn(ing)?[: ]|note: |slf4j[:(]|log4j:|picked up |#|\x60{3}|\[\d{4}-\d\d-\d\d |\{"time":.*"level":)`)
	colorCode   = regexp.MustCompile(`\x1b\[[\d;?]*[A-Za-z]`)
	commandLine = regexp.MustCompile(`(^|\s)--[a-z]`)
	// otherHeader starts the tables of --members, --state and --delete-offsets.
	otherHeader = regexp.MustCompile(`\s(#PARTITIONS|#MEMBERS|PARTITION\s+STATUS)\b`)
	resetHeader = regexp.MustCompile(`^(GROUP\s+)?TOPIC\s+PARTITION\s+NEW-OFFSET\b`)
	absentGroup = regexp.MustCompile(`^Error: (?:The c|C)onsumer group '(.*)' does not exist`)
)

func isWarning(line string) bool { return warningLine.MatchString(strings.TrimSpace(line)) }

// A toolParser reads what kafka-consumer-groups.sh printed, with whatever a terminal
// showed around it. Text before and after a table is passed over. Text inside one is an
// error, as is a damaged row anywhere.
type toolParser struct {
	file  File
	group string
	// layout is that of the table being read, and last is its latest row.
	layout *layout
	last   row
	// inReset and inOther say that the table is of --reset-offsets, or one without offsets.
	inReset, inOther bool
	sawOffsets       bool

	// These errors count only if what follows shows that they matter.
	interruption, absentGroup, noOffsets error
}

func parseToolOutput(lines []string, group string) (*File, error) {
	p := &toolParser{group: group}
	for i, line := range lines {
		if len(line) > maxToolLineBytes {
			return nil, lineError(i+1, "it is longer than %d KiB, so this is not the output of kafka-consumer-groups.sh", maxToolLineBytes>>10)
		}
		if strings.Contains(line, "\x1b") {
			line = colorCode.ReplaceAllString(line, "")
		}
		// Files that were joined with cat keep their byte order marks.
		line = strings.TrimSpace(strings.TrimPrefix(line, "\ufeff"))
		if err := p.readLine(line, i+1, i == len(lines)-1); err != nil {
			return nil, err
		}
	}
	if p.absentGroup != nil && !slices.ContainsFunc(p.file.rows, func(r row) bool { return r.group == group }) {
		return nil, p.absentGroup
	}
	if !p.sawOffsets {
		return nil, cmp.Or(p.noOffsets,
			errors.New("it is not a file of `sidecar offsets export`, nor the output of `kafka-consumer-groups.sh --describe` or of its `--export`"))
	}
	return &p.file, nil
}

// readLine is told whether the file ends in this line, without a line break.
func (p *toolParser) readLine(line string, number int, unended bool) error {
	if strings.Trim(line, `,;"`+" \t") == "" || isWarning(line) && !strings.HasPrefix(line, p.group+" ") {
		return nil
	}
	if strings.HasPrefix(line, "Error:") {
		return p.readFailure(line, number)
	}
	if header := resetHeader.FindString(line); header != "" {
		p.startTable(headerLayout(header))
		p.inReset, line = true, line[len(header):]
	}
	switch header := headerLayout(line); {
	case header != nil:
		p.startTable(header)
	case strings.ContainsAny(line, "#S") && otherHeader.MatchString(line):
		p.startTable(nil)
		p.inOther = true
		p.noOffsets = lineError(number, "this table has no offsets; run the tool with --describe, and without --members or --state")
	case strings.Contains(line, "--") && commandLine.MatchString(line) && !p.resemblesRow(line):
		p.startTable(nil)
	case p.inReset:
		return p.readResetRows(line, number, unended)
	case !p.inOther:
		return p.readRow(line, number, unended)
	}
	return nil
}

func (p *toolParser) startTable(l *layout) {
	p.layout, p.last, p.inReset, p.inOther, p.interruption = l, row{}, false, false, nil
	p.sawOffsets = p.sawOffsets || l != nil
}

// readFailure lets pass that another group does not exist, which --all-groups says of a dead one.
func (p *toolParser) readFailure(line string, number int) error {
	err := lineError(number, "the tool failed: %.200q", line)
	if m := absentGroup.FindStringSubmatch(line); m == nil || m[1] == p.group {
		return err
	}
	p.absentGroup = cmp.Or(p.absentGroup, err)
	return nil
}

func (p *toolParser) resemblesRow(line string) bool {
	if p.layout == nil || p.layout.separator != ' ' && commandLine.MatchString(line) {
		return false
	}
	return p.layout.resemblesRow(line, cmp.Or(p.last.group, p.group), p.last.partition.Topic)
}

// readResetRows reads a line that may hold many rows, and then a prompt: some versions
// of the tool print this table without line breaks.
func (p *toolParser) readResetRows(line string, number int, unended bool) error {
	fields, columns := strings.Fields(line), p.layout.columns
	// A number after a row is no prompt, but the rest of a damaged offset.
	for len(fields) > columns && !digits.MatchString(fields[columns]) {
		next := strings.Join(fields[:columns], " ")
		if !p.resemblesRow(next) || strings.HasPrefix(line, p.group+" ") && strings.Contains(p.group, " ") {
			break
		}
		if err := p.readRow(next, number, false); err != nil {
			return err
		}
		fields = fields[columns:]
	}
	if len(fields) == 0 {
		return nil
	}
	return p.readRow(strings.Join(fields, " "), number, unended)
}

func (p *toolParser) readRow(line string, number int, unended bool) error {
	if p.layout == nil {
		p.startTable(cmp.Or(csvLayout(line), describeLayout(line)))
		if p.layout == nil {
			return nil
		}
	}
	r, err := p.layout.read(line, p.group, unended)
	if err != nil {
		err = lineError(number, "%w", err)
		if p.resemblesRow(line) {
			return err
		}
		p.interruption = cmp.Or(p.interruption, err)
		return nil
	}
	// The table lists a member without partitions under the topic "-".
	if r.partition.Topic == "-" {
		return nil
	}
	if p.interruption != nil {
		return p.interruption
	}
	r.line, p.last = number, r
	return p.file.add(r, p.group)
}
