package seed

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// describe puts a record on one line, with "-" for null.
func describe(r Record) string {
	show := func(data []byte) string {
		if data == nil {
			return "-"
		}
		return fmt.Sprintf("%#q", data)
	}
	text := fmt.Sprintf("%s=%s", show(r.Key.Bytes), show(r.Value.Bytes))
	for _, h := range r.Headers {
		text += fmt.Sprintf(" %s:%s", h.Key, show(h.Value))
	}
	if r.Partition != AnyPartition {
		text += fmt.Sprintf(" partition %d", r.Partition)
	}
	if r.Timestamp >= 0 {
		text += fmt.Sprintf(" at %d", r.Timestamp)
	}
	return text
}

func wantRecords(t *testing.T, text string, format Format, want ...string) {
	t.Helper()
	records, err := Parse([]byte(text), format)
	var got []string
	for _, r := range records {
		got = append(got, describe(r))
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func TestValuesKeepTheirBytes(t *testing.T) {
	wantRecords(t, "{\"b\": 1.0, \"a\": 9007199254740993}\n\"text\"\nnull\n[1]\n", Values,
		"-=`{\"b\": 1.0, \"a\": 9007199254740993}`", "-=`\"text\"`", "-=-", "-=`[1]`")
}

func TestValueWithTheFieldsOfARecordIsStillAValue(t *testing.T) {
	const value = `{"id":"7","topic":"tea","key":"k","value":1}`
	wantRecords(t, value, Values, "-=`"+value+"`")
}

func TestFileGivesTheSameRecordsHoweverItWasSaved(t *testing.T) {
	const clean = "{\"item\":\"thé\"}\n{\"item\":\"pot\"}\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, text := range []string{
		clean, windows, utf16, "\uFEFF" + clean, strings.TrimSpace(clean), "\n \n" + strings.ReplaceAll(clean, "\n", " \t\n\n"),
		"{\n  \"item\": \"thé\"\n}\n{\n  \"item\": \"pot\"\n}\n",
	} {
		wantRecords(t, text, Values, "-=`{\"item\":\"thé\"}`", "-=`{\"item\":\"pot\"}`")
	}
}

func TestWrittenRecords(t *testing.T) {
	for line, want := range map[string]string{
		`{"key": "k", "value": {"a": 1}}`:                    "`k`=`{\"a\": 1}`",
		`{"key": 7, "valueText": "a,b"}`:                     "`7`=`a,b`",
		`{"key": "", "valueText": ""}`:                       "``=``",
		`{"keyBase64": "/w==", "valueBase64": "/g=="}`:       `"\xff"="\xfe"`,
		`{"key": "k", "value": null}`:                        "`k`=-",
		`{"key": "k", "tombstone": true}`:                    "`k`=-",
		`{"value": 1, "partition": 4}`:                       "-=`1` partition 4",
		`{"value": 1, "timestamp": "1970-01-01 00:00:02Z"}`:  "-=`1` at 2000",
		`{"value": 1, "headers": [{"key":"a","value":"x"}]}`: "-=`1` a:`x`",
		`{"value": 1, "headers": [{"key":"a"},{"key":"a"}]}`: "-=`1` a:- a:-",
	} {
		wantRecords(t, line, Records, want)
	}
}

const peekStart = `{"id":"i","topic":"orders","partition":1,"offset":"5","headers":[],"verdict":"deliver"`

func TestBadFileNamesTheLineAndTheFix(t *testing.T) {
	for _, c := range []struct {
		format     Format
		text, want string
	}{
		{Values, "\n \n", "holds no records"},
		{Values, "1\x00", "not text"},
		{Values, "1\n\n{\"a\": }\n", "line 3: this is not JSON"},
		{Values, "1\n{\"a\": 1", "line 2: this is not JSON"},
		{Values, "{},\n{}", "line 1: more follows"},
		{Values, "1\n\"caf\xe9\"", "line 2: it has a byte that is not UTF-8"},
		{Values, "[\n{},\n{}\n]", "jq -c"},
		{Values, strings.Replace(peekStart, `"id":"i",`, "", 1) + `,"value":1}`, "without id"},
		{Values, peekStart + `,"value":2,"valueBase64":"IDE="}`, "out of date"},
		{Records, "1", "bare values go to --seed"},
		{Records, `{"vaule": 1}`, `the nearest is "value"`},
		{Records, `{"key": "k"}`, `no "value"`},
		{Records, `{"value": 1, "tombstone": true}`, "remove one"},
		{Records, `{"value": 1, "valueText": "1"}`, "remove one"},
		{Records, `{"value": 1, "partition": 1000}`, "from 0 to 999"},
		{Records, `{"value": 1, "timestamp": 1700000000}`, "RFC 3339"},
		{Records, `{"value": 1, "headers": {"a": "b"}}`, "a list such as"},
		{Records, `{"valueBase64": "?"}`, "base64"},
		{Records, `{"valueText": null}`, "for a tombstone"},
	} {
		_, err := Parse([]byte(c.text), c.format)
		wantError(t, err, c.want)
	}
}

func TestFilePastTheLimitIsRefused(t *testing.T) {
	path := writeFiles(t, map[string]string{"big": ""})("big")
	if err := os.Truncate(path, MaxFileSize+1); err != nil {
		t.Fatal(err)
	}
	_, err := ReadFile(path, Values)
	wantError(t, err, "limit of 64 MiB")
}

// writeFiles returns a function that gives the path of each.
func writeFiles(t *testing.T, files map[string]string) func(name string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return func(name string) string { return filepath.Join(dir, name) }
}
