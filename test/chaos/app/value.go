package app

import (
	"bytes"
	"math/rand/v2"
	"strconv"
)

const (
	// largeEvery is how many numbers there are for each large value.
	largeEvery = 5003
	maxPadding = 900_000
)

// Value returns a record's value, which is its number as JSON. With large, a few are
// strings of the number and a padding that follows from it.
func Value(number int64, large bool) []byte {
	if !large || number%largeEvery != 0 {
		return strconv.AppendInt(nil, number, 10)
	}
	random := rand.New(rand.NewPCG(uint64(number), 0))
	// The shorter the part that repeats, the better the padding compresses.
	part := make([]byte, 1+random.IntN(maxPadding>>random.IntN(12)))
	for i := range part {
		part[i] = 'a' + byte(random.IntN(26))
	}
	value := append(strconv.AppendInt([]byte{'"'}, number, 10), ' ')
	return append(append(value, bytes.Repeat(part, maxPadding>>random.IntN(4)/len(part))...), '"')
}

// Number undoes Value. It gives 0, which no record has, for a damaged value.
func Number(value []byte) int64 {
	text, large := bytes.CutPrefix(value, []byte{'"'})
	if large {
		text, _, _ = bytes.Cut(text, []byte{' '})
	}
	number := numberIn(string(text))
	if large && !bytes.Equal(value, Value(number, true)) {
		return 0
	}
	return number
}

// numberIn gives 0 for what is no number.
func numberIn(text string) int64 {
	number, _ := strconv.ParseInt(text, 10, 64)
	return number
}
