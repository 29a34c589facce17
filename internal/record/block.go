package record

import (
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Block is the memory of records that were read together. It is used again once all who
// hold it have released it, which spares the collector most of its work. One that is never
// released is collected as usual, so when in doubt, do not release.
//
// Hold and Release do nothing on a nil Block.
type Block struct {
	Records []Record
	Headers []Header
	// Bytes is what the keys, values and headers are cut from. It is not zeroed.
	Bytes []byte

	holders atomic.Int32
	// pool is nil in a block that is too small or too large to be worth keeping.
	pool *sync.Pool
}

// Blocks from 2^minPooledBits to 2^maxPooledBits bytes are kept, in so many sizes for each doubling.
const (
	minPooledBits, maxPooledBits = 14, 21
	sizesPerDoubling             = 4
)

var blockPools [(maxPooledBits - minPooledBits) * sizesPerDoubling]sync.Pool

// NewBlock returns a block with slices of these lengths, which the caller holds.
func NewBlock(records, headers, bytes int) *Block {
	pool := poolFor(blockSize(records, headers, bytes))
	var b *Block
	if pool == nil {
		b = &Block{Records: make([]Record, records), Headers: make([]Header, headers), Bytes: make([]byte, bytes)}
	} else {
		if b, _ = pool.Get().(*Block); b == nil {
			b = &Block{pool: pool}
		}
		b.Records, b.Headers, b.Bytes = resize(b.Records, records), resize(b.Headers, headers), resize(b.Bytes, bytes)
	}
	b.holders.Store(1)
	return b
}

func blockSize(records, headers, bytes int) int {
	return records*int(unsafe.Sizeof(Record{})) + headers*int(unsafe.Sizeof(Header{})) + bytes
}

func poolFor(size int) *sync.Pool {
	doubling := bits.Len(uint(size)) - 1
	if doubling < minPooledBits || doubling >= maxPooledBits {
		return nil
	}
	step := size*sizesPerDoubling>>doubling - sizesPerDoubling
	return &blockPools[(doubling-minPooledBits)*sizesPerDoubling+step]
}

// resize keeps the slice's memory unless that is too little or far too much.
func resize[T any](s []T, length int) []T {
	if length <= cap(s) && cap(s) <= length+length/2 {
		return s[:length]
	}
	return make([]T, length, length+length/32)
}

// Unused is the bytes that the block has beyond what was asked for.
func (b *Block) Unused() int64 {
	return int64(blockSize(cap(b.Records)-len(b.Records), cap(b.Headers)-len(b.Headers), cap(b.Bytes)-len(b.Bytes)))
}

// Hold adds a holder. The caller must be one already.
func (b *Block) Hold() {
	if b != nil {
		b.holders.Add(1)
	}
}

// Release says that the caller, and all that it has passed the records to, will never read them again.
func (b *Block) Release() {
	if b == nil || b.holders.Add(-1) > 0 {
		return
	}
	clear(b.Records)
	clear(b.Headers)
	if spoilReleasedBytes {
		clear(b.Bytes)
	}
	if b.pool != nil {
		b.pool.Put(b)
	}
}
