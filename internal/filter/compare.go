package filter

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"
)

var errNumberAndString = errors.New("compares a number with a string that holds one")

// checkNumberComparisons makes it an error to compare "12.30" with the constant 12.3, or 7 with
// "7". Decimals and Protobuf's 64-bit integers are strings in JSON. In plain CEL they equal no
// number, so the filter value.id == 7 would quietly exclude every record.
func checkNumberComparisons(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, call.Function()) {
		return step, nil
	}
	operand, other := call.Args()[0], call.Args()[1]
	if _, ok := operand.(interpreter.InterpretableConst); ok && call.Function() != operators.In {
		operand, other = other, operand
	}
	constant, ok := other.(interpreter.InterpretableConst)
	if !ok && call.Function() == operators.In {
		return checkMembership(call), nil
	}
	if !ok {
		return step, nil
	}
	c := &comparison{id: call.ID(), operand: operand, constants: []ref.Val{constant.Value()}, negated: call.Function() == operators.NotEquals}
	if call.Function() == operators.In {
		list, ok := constant.Value().(traits.Lister)
		if !ok {
			return step, nil
		}
		c.constants = nil
		for items := list.Iterator(); items.HasNext() == types.True; {
			c.constants = append(c.constants, items.Next())
		}
	}
	c.hasNumber, c.hasNumberString = slices.ContainsFunc(c.constants, isNumber), slices.ContainsFunc(c.constants, isNumberString)
	// A list that has both kinds shows that its author expects both.
	if c.hasNumber == c.hasNumberString {
		return step, nil
	}
	return c, nil
}

// comparison tests whether an operand equals one of some constants.
type comparison struct {
	id                         int64
	operand                    interpreter.InterpretableV2
	constants                  []ref.Val
	negated                    bool
	hasNumber, hasNumberString bool
}

func (c *comparison) ID() int64 { return c.id }

func (c *comparison) Eval(variables interpreter.Activation) ref.Val {
	return c.compare(c.operand.Eval(variables))
}

func (c *comparison) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	return c.compare(c.operand.Exec(frame))
}

func (c *comparison) compare(operand ref.Val) ref.Val {
	if types.IsError(operand) {
		return operand
	}
	if c.hasNumber && isNumberString(operand) || c.hasNumberString && isNumber(operand) {
		return types.LabelErrNode(c.id, types.WrapErr(errNumberAndString))
	}
	found := slices.ContainsFunc(c.constants, func(constant ref.Val) bool { return types.Equal(operand, constant) == types.True })
	return types.Bool(found != c.negated)
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.UintType || v.Type() == types.DoubleType
}

func isNumberString(v ref.Val) bool {
	text, ok := v.(types.String)
	return ok && jsontext.Value(text).Kind() == '0' && jsontext.Value(text).IsValid()
}

// membership tests whether a list or a map of the record holds a constant, as in 7 in value.ids.
type membership struct {
	call      interpreter.InterpretableCall
	item      ref.Val
	container interpreter.InterpretableV2
}

// checkMembership leaves the call as it is unless it looks for a constant number, or a string that holds one.
func checkMembership(call interpreter.InterpretableCall) interpreter.InterpretableV2 {
	item, ok := call.Args()[0].(interpreter.InterpretableConst)
	if !ok || !isNumber(item.Value()) && !isNumberString(item.Value()) {
		return call
	}
	return &membership{call, item.Value(), call.Args()[1]}
}

func (m *membership) ID() int64 { return m.call.ID() }

func (m *membership) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, m.Exec)
}

func (m *membership) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	operand := m.container.Exec(frame)
	container, ok := operand.(traits.Container)
	if !ok {
		return types.LabelErrNode(m.ID(), types.MaybeNoSuchOverloadErr(operand))
	}
	found := container.Contains(m.item)
	if costs := frame.CostTracker(); costs != nil {
		costs.EvalBinary(frame, m.ID(), m.call, m.item, operand, found)
	}
	if found == types.False && m.meetsOtherKind(operand) {
		return types.LabelErrNode(m.ID(), types.WrapErr(errNumberAndString))
	}
	return found
}

// meetsOtherKind tells whether the search has compared a number with a string that holds one.
// The keys of a map are strings in JSON, whatever they are in its schema.
func (m *membership) meetsOtherKind(container ref.Val) bool {
	list, ok := container.(traits.Lister)
	if !ok {
		fields, ok := container.(traits.Mapper)
		return ok && isNumber(m.item) && fields.Contains(m.item.ConvertToType(types.StringType)) == types.True
	}
	isOtherKind := isNumber
	if isNumber(m.item) {
		isOtherKind = isNumberString
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		if isOtherKind(items.Next()) {
			return true
		}
	}
	return false
}
