package record_test

import (
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

func TestBlockLastsUntilItsLastHolderReleasesIt(t *testing.T) {
	block := record.NewBlock(1, 0, 0)
	records := block.Records
	records[0].Offset = 7
	block.Hold()
	block.Release()
	if records[0].Offset != 7 {
		t.Fatal("the block was cleared while it had a holder")
	}
	block.Release()
	if records[0].Offset != 0 {
		t.Fatal("the block was not cleared by its last holder")
	}
}

func TestBlockThatIsUsedAgainHasEmptyRecordsAndLittleToSpare(t *testing.T) {
	for bytes := 1; bytes < 4<<20; bytes += 1 + bytes/16 {
		records := 1 + bytes%37
		block := record.NewBlock(records, 2*records, bytes)
		if len(block.Records) != records || len(block.Headers) != 2*records || len(block.Bytes) != bytes {
			t.Fatalf("asked for %d records and %d bytes, got %d and %d", records, bytes, len(block.Records), len(block.Bytes))
		}
		if unused := block.Unused(); unused > int64(bytes/2+records*128) {
			t.Fatalf("a block for %d bytes has %d to spare", bytes, unused)
		}
		for i := range block.Records {
			if block.Records[i].Key != nil || block.Headers[2*i].Key != "" {
				t.Fatalf("a block for %d bytes holds an earlier record", bytes)
			}
			block.Records[i].Key, block.Headers[2*i].Key = block.Bytes, "earlier"
		}
		block.Release()
	}
}
