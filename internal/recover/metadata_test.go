package recover

import (
	"flag"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name string, lines ...string) []string {
	t.Helper()
	path, got := "testdata/"+name, strings.Join(lines, "\n")+"\n"
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		t.Fatalf("a stored format changed (%v):\n%s", err, diff)
	}
	return strings.Split(strings.TrimSpace(string(want)), "\n")
}

func fullPosition() Position {
	return Position{
		Progress: record.Progress{
			Offset: 1000, Epoch: 6, Gap: 1, Done: []record.Range{{From: 1001, To: 1004}, {From: 1300, To: 5000}}, DoneEpoch: 7,
			ResumeTime: early, Attempts: 2, Suspects: record.Range{From: 1000, To: 1010}, Crashes: 1,
		},
		TopicID: "q1Sh-9_ISia_zwGINzRvyQ", ClusterID: "odd id=é", ResetID: "K3J5",
	}
}

func drawPosition(t *rapid.T, step int64) Position {
	p := Position{Progress: record.ProgressAt(rapid.Int64Range(0, 4*step).Draw(t, "offset"))}
	p.Gap = rapid.Int64Range(0, min(p.Offset, 3)).Draw(t, "gap")
	at := p.Offset
	for range rapid.IntRange(0, 6).Draw(t, "ranges") {
		from := at + rapid.Int64Range(1, step).Draw(t, "hole")
		at = from + rapid.Int64Range(1, step).Draw(t, "length")
		p.Done = append(p.Done, record.Range{From: from, To: at})
	}
	return p
}

func TestMetadataIsGolden(t *testing.T) {
	positions := []Position{{Progress: record.ProgressAt(0)}, fullPosition()}
	for i, line := range golden(t, "metadata.txt", positions[0].Text(), positions[1].Text()) {
		decoded, ok := DecodePosition(line, positions[i].Offset)
		if diff := cmp.Diff(positions[i], decoded); !ok || diff != "" {
			t.Errorf("%s:\n%s", line, diff)
		}
	}
}

func TestEncodeKeepsTheLowestRangesThatFit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := drawPosition(t, rapid.SampledFrom([]int64{3, 1 << 40}).Draw(t, "step"))
		p.TopicID = rapid.String().Draw(t, "topic id")
		limit := rapid.IntRange(0, len(p.Text())+5).Draw(t, "limit")
		text, stored := p.Encode(limit)

		decoded, ok := DecodePosition(text, p.Offset)
		kept := len(stored.Done)
		switch {
		case !ok || !cmp.Equal(decoded, stored) || !cmp.Equal(stored, p.withRanges(kept)):
			t.Fatalf("%q reads as %+v, and %+v was stored", text, decoded, stored)
		case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
			t.Fatalf("%q is not ASCII", text)
		case len(text) > limit && kept > 0:
			t.Fatalf("%q is over the limit", text)
		case kept < len(p.Done) && len(p.withRanges(kept+1).Text()) <= limit:
			t.Fatalf("another range would fit after %q", text)
		}
	})
}

func TestTheMostRangesThatALedgerKeepsFitBesideAScatteredWindow(t *testing.T) {
	t.Parallel()
	for width := int64(1); width <= 4; width++ {
		p := fullPosition()
		p.Done = nil
		at := p.Offset
		add := func(hole, run int64) {
			p.Done = append(p.Done, record.Range{From: at + hole, To: at + hole + run})
			at += hole + run
		}
		for range MaxDoneRanges {
			add(1, 1000)
		}
		for range MaxScattered / (2 * width) {
			add(width, width)
		}
		if _, stored := p.Encode(MetadataLimit); len(stored.Done) != len(p.Done) {
			t.Errorf("with holes of %d, %d of %d ranges fit", width, len(stored.Done), len(p.Done))
		}
	}
}

func sealed(fields string) string { return fields + checksumField + checksum(fields) }

func TestForeignAndDamagedMetadataIsIgnored(t *testing.T) {
	t.Parallel()
	good := fullPosition().Text()
	bad := []string{
		"", "AQAAAYx", `{"offset":1000}`, good + " ", sealed("sidecar2 offset=1000"), sealed("sidecar1 offset=999"),
		sealed("sidecar1 topic=T"), sealed("sidecar1 offset=1000 epoch=4294967297"), sealed("sidecar1 offset=1000 gap=1001"),
		sealed("sidecar1 offset=1000 attempts=-1"), sealed("sidecar1 offset=1000 done=gA"), sealed("sidecar1 offset=1000 done=wAA"), sealed("sidecar1 offset=1000 done=AAE"),
		sealed("sidecar1 offset=1000 done=" + EncodeRanges(0, []record.Range{{From: 1, To: math.MaxInt64}})),
	}
	for i := range len(good) {
		bad = append(bad, good[:i], good[:i]+string(good[i]^1)+good[i+1:])
	}
	for _, text := range bad {
		if p, ok := DecodePosition(text, 1000); ok {
			t.Errorf("%q was read as %+v", text, p)
		}
	}
	if _, ok := DecodePosition(sealed("sidecar1 offset=1000 later=field"), 1000); !ok {
		t.Error("a field of a later release made the position unreadable")
	}
}

func FuzzDecodePosition(f *testing.F) {
	fields, _, _ := strings.Cut(fullPosition().Text(), checksumField)
	f.Add(fields, int64(1000))
	f.Add("sidecar1 offset=0 done=____________", int64(0))
	f.Fuzz(func(t *testing.T, fields string, offset int64) {
		DecodePosition(fields, offset)
		// The fuzzer would never find a checksum.
		p, ok := DecodePosition(sealed(fields), offset)
		if !ok {
			return
		}
		at := p.Offset
		for _, r := range p.Done {
			if r.From <= at || r.To <= r.From {
				t.Fatalf("ranges out of order: %+v", p)
			}
			at = r.To
		}
		if again, ok := DecodePosition(p.Text(), offset); !ok || !cmp.Equal(p, again) {
			t.Fatalf("%+v reads back as %+v", p, again)
		}
	})
}
