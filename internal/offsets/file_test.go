package offsets

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/kafkasidecar/kafka-sidecar/internal/exit"
	"github.com/kafkasidecar/kafka-sidecar/internal/record"
	recovery "github.com/kafkasidecar/kafka-sidecar/internal/recover"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	header   = "GROUP   TOPIC   PARTITION  CURRENT-OFFSET  LOG-END-OFFSET  LAG  CONSUMER-ID  HOST  CLIENT-ID\n"
	describe = "\n" + header +
		"payouts refunds 0          120             150             30   -            -     -\n" +
		"payouts refunds 1          -               0               -    app-1f       /::1  my app\n" +
		"payouts refunds 2          7               7               0    -            -     -\n"
	exported = "refunds,0,120\nrefunds,2,7\n"
)

var refunds = []record.Partition{{Topic: "refunds"}, {Topic: "refunds", Number: 1}, {Topic: "refunds", Number: 2}}

func read(text string) string {
	file, err := ReadFile("f", strings.NewReader(text), "payouts")
	if err != nil {
		return fmt.Sprint(exit.Code(err), " ", err)
	}
	var rows []string
	for _, r := range file.rows {
		if r.position != nil {
			rows = append(rows, fmt.Sprint(r.partition, "=", r.offset()))
		}
	}
	return strings.Join(rows, " ")
}

func goldenExport(t testing.TB) string {
	text, err := os.ReadFile("testdata/export.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestExportIsGolden(t *testing.T) {
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	id := recovery.Identity{TopicID: "q1Sh-9_ISia_zwGINzRvyQ", ClusterID: "east"}
	ahead := id.At(120, 4, noon.UnixMilli()-1500)
	ahead.Done, ahead.DoneEpoch = []record.Range{{From: 125, To: 140}}, 4
	positions := map[record.Partition]recovery.Position{refunds[0]: ahead, refunds[2]: id.At(7, record.NoEpoch, 0)}
	var text bytes.Buffer
	if err := PrintJSON(&text, newExport("payouts", noon, refunds, positions)); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("testdata/export.json", text.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(goldenExport(t), text.String()); diff != "" {
		t.Fatalf("a stored format changed:\n%s", diff)
	}

	file, err := ReadFile("f", &text, "another group")
	if err != nil {
		t.Fatal(err)
	}
	want := []row{{line: 6, partition: refunds[0], position: &ahead}, {line: 15, partition: refunds[1]}, {line: 20, partition: refunds[2], position: new(positions[refunds[2]])}}
	if diff := cmp.Diff(want, file.rows, cmp.AllowUnexported(row{})); diff != "" {
		t.Error(diff)
	}
}

func TestAnEditedOffsetLosesItsRanges(t *testing.T) {
	file, err := ReadFile("f", strings.NewReader(strings.Replace(goldenExport(t), `"offset": 120`, `"offset": 100`, 1)), "payouts")
	if err != nil || file.rows[0].offset() != 100 || file.rows[0].position.Done != nil {
		t.Errorf("got %+v (%v)", file, err)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const warnings = "SLF4J(W): No providers were found.\n\nConsumer group 'payouts' has no active members.\n[2026-03-01 12:00:00,000] WARN a, 1, b\n"
	savings := map[string]func(string) string{
		"as printed":  func(s string) string { return s },
		"CRLF":        func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"a BOM":       func(s string) string { return "\ufeff" + s },
		"blank lines": func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", " \n\n") },
		"warnings":    func(s string) string { return warnings + s },
		"fenced":      func(s string) string { return "```text\n" + s + "```\n" },
		"UTF-16": func(s string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		},
	}
	for _, text := range []string{
		describe, exported, goldenExport(t),
		"$ kafka-consumer-groups.sh --describe --group payouts\n" + describe + "payouts - - - - - idle-2 /::1 idle\n",
		describe + "\nWarning: Consumer group 'audit' is rebalancing.\n" + header + "audit refunds 0 99 150 51 - - -\n",
		"GROUP TOPIC PARTITION LEADER-EPOCH CURRENT-OFFSET LOG-END-OFFSET LAG\nold refunds 0 3 120 150 30\nold refunds 2 3 7 7 0\n",
		"audit,refunds,0,99\n\"payouts\",\"refunds\",0,120\npayouts,refunds,2,7\n",
		"Offset;Topic;Partition\n120;refunds;0\n7;refunds;2\n;;\n",
	} {
		for name, save := range savings {
			if got := read(save(text)); got != "refunds/0=120 refunds/2=7" {
				t.Errorf("%s of\n%s\ngave %s", name, text, got)
			}
		}
	}
}

func TestBadFilesAreRefusedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                "it is not a file of",
		"\x00\x01 binary": "it is not a file of",
		header:            "it holds no offset",
		"\nError: Consumer group 'x' does not exist.\n":                     "line 2: the tool failed",
		"refunds,NaN,5\n" + exported:                                        "line 1: the partition",
		"refunds,1,\n" + exported:                                           "line 1: ",
		strings.Replace(goldenExport(t), "T11:59", " 11:59", 1):             `line 12: "2026-03-01 11:59:58.5Z" is not`,
		describe + "payouts refunds 3 12":                                   "line 6: ",
		exported + "refunds,1,1.2E+07\n":                                    "line 3: the offset",
		exported + "refunds,1,-1\n":                                         "line 3: the offset",
		exported + "refunds,1,1,200\n":                                      "line 3: ",
		exported + "refunds,4294967296,1\n":                                 "line 3: the partition",
		exported + "refunds,0,121\n":                                        `line 3: "refunds/0" has another offset on line 1`,
		"a,refunds,0,1\nb,refunds,0,2\n":                                    "line 2: the file holds several groups",
		`{"version": 2}`:                                                    "line 1: this is not a file of",
		strings.Replace(goldenExport(t), `"offset": 7`, `"offset": "7"`, 1): "line 23: ",
		strings.Replace(goldenExport(t), `"partition": 1,`, "", 1):          "line 15: the topic or the partition is missing",
	} {
		if got := read(text); !strings.HasPrefix(got, "2 f: "+want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestNoCutChangesWhatIsImported(t *testing.T) {
	for _, whole := range []string{describe, "refunds,0,120\nrefunds,1,0\nrefunds,2,145\n", goldenExport(t)} {
		for size := range len(whole) {
			if err := accept(whole[:size]); err == nil && read(whole[:size]) != read(whole) {
				t.Errorf("%q was accepted as %s", whole[:size], read(whole[:size]))
			}
		}
		if err := accept(whole); err != nil {
			t.Error(err)
		}
	}
}

// accept checks a file against three partitions that end at 150.
func accept(text string) error {
	file, err := ReadFile("f", strings.NewReader(text), "payouts")
	if err != nil {
		return err
	}
	rows, err := file.match(refunds, false)
	for _, r := range rows {
		e := recovery.Evidence{Partition: r.partition}
		e.Log.End = 150
		if r.position != nil && err == nil {
			_, err = r.byOffset(e)
		}
	}
	return err
}

func FuzzReadFile(f *testing.F) {
	for _, text := range []string{describe, exported, goldenExport(f)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if accept(text) != nil {
			return
		}
		file, _ := ReadFile("f", strings.NewReader(text), "payouts")
		for _, r := range file.rows {
			if r.line < 1 || r.position != nil && (r.offset() < 0 || r.offset() > 150) {
				t.Fatalf("accepted %+v", r)
			}
		}
	})
}
