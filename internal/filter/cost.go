package filter

import (
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	// maxCost limits one evaluation, in CEL's units: about one for each operation, and for
	// each ten bytes that a function reads.
	maxCost = 1_000_000
	// smallRecordBytes is the size for which an expression's highest cost is estimated.
	smallRecordBytes = 16 << 10
)

// smallRecordSizes tells CEL's estimate that no string, list or map of a small record is
// longer than the record.
type smallRecordSizes struct{}

func (smallRecordSizes) EstimateSize(node cost.AstNode) *cost.SizeEstimate {
	if len(node.Path()) == 0 {
		return nil
	}
	return &cost.SizeEstimate{Max: smallRecordBytes}
}

func (smallRecordSizes) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil
}

// listSearches charges "in" one for each item of a list. CEL does so only where it knows
// beforehand that the operand is a list, which it never does of the value's fields.
type listSearches struct{}

func (listSearches) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if function != operators.In {
		return nil
	}
	list, ok := args[1].(traits.Lister)
	if !ok {
		return nil
	}
	size, _ := list.Size().(types.Int)
	return new(uint64(size))
}

// bytesInReach is the size of those parts of the record that the expression can read.
func (e *Expression) bytesInReach(in *Input) int {
	size := 0
	for _, h := range in.Record.Headers {
		size += 1 + len(h.Key) + len(h.Value)
	}
	if e.usesKey {
		size += len(in.Key)
	}
	if e.usesValue {
		size += len(in.Value)
	}
	return size
}
