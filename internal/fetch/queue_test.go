package fetch

import "testing"

func TestEpochEndIsReadFromTheError(t *testing.T) {
	t.Parallel()
	const asked, logEnd = 4, 120
	for text, want := range map[string][2]int64{
		"truncation detected at offset 9 (leader epoch 4): broker end offset is 80 (offset leader epoch 3).": {80, 3},
		"No epoch found: broker end offset is -1 (offset leader epoch -1).":                                  {-1, -1},
		"Offset out of range": {logEnd, asked},
	} {
		if end, epoch, err := parseEpochEnd(text, asked, logEnd); [2]int64{end, int64(epoch)} != want || err != nil {
			t.Errorf("%q gives %d, %d, %v; want %v", text, end, epoch, err, want)
		}
	}
}
