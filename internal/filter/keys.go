package filter

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// checkedMap makes it an error to look for the key 7 in a map that has "7", or the reverse.
// In plain CEL the key is absent, so value.stock[?7].hasValue() would be a quiet "no".
type checkedMap struct {
	traits.Mapper
	// isLiteral marks a map that the expression writes out. A record's map has only strings
	// as keys, whatever they are in its schema, and may be too large to search.
	isLiteral bool
}

func (m checkedMap) Find(key ref.Val) (ref.Val, bool) {
	value, found := m.Mapper.Find(key)
	if !found && m.hasAsOtherKind(key) {
		return types.WrapErr(errNumberAndString), false
	}
	return value, found
}

func (m checkedMap) hasAsOtherKind(key ref.Val) bool {
	if m.isLiteral {
		return (isNumber(key) || isNumberString(key)) && hasItem(m, func(own ref.Val) bool { return isSameNumber(key, own) })
	}
	return isNumber(key) && m.Contains(key.ConvertToType(types.StringType)) == types.True
}

func (m checkedMap) IsZeroValue() bool { return m.Size() == types.IntZero }

// valueAdapter gives CEL the parts of a parsed value as they are read, each object as a checkedMap.
type valueAdapter struct{}

func (a valueAdapter) NativeToValue(value any) ref.Val {
	switch value := value.(type) {
	case map[string]any:
		return checkedMap{Mapper: types.NewStringInterfaceMap(a, value)}
	case []any:
		return types.NewDynamicList(a, value)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

// checkMapLiterals makes a checkedMap of each map that the expression writes out.
func checkMapLiterals(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	constructor, ok := step.(interpreter.InterpretableConstructor)
	if !ok || constructor.Type() != types.MapType {
		return step, nil
	}
	literal := mapLiteral{step}
	if slices.ContainsFunc(constructor.InitVals(), func(part interpreter.InterpretableV2) bool {
		_, isConstant := part.(interpreter.InterpretableConst)
		return !isConstant
	}) {
		return literal, nil
	}
	return interpreter.NewConstValue(step.ID(), literal.Eval(interpreter.EmptyActivation())), nil
}

type mapLiteral struct{ interpreter.InterpretableV2 }

func (l mapLiteral) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, l.Exec)
}

func (l mapLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	built := l.InterpretableV2.Exec(frame)
	if entries, ok := built.(traits.Mapper); ok {
		return checkedMap{Mapper: entries, isLiteral: true}
	}
	return built
}
