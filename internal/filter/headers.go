package filter

import (
	"reflect"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// maxSearchedHeaders is the most headers for which a search is cheaper than building a map.
const maxSearchedHeaders = 64

// headers shows a record's headers as a CEL map. The last value of a name wins, and a null
// value is empty. Looking up a name builds no map; the rarer operations do.
type headers struct{ in *Input }

func (h headers) Find(key ref.Val) (ref.Val, bool) {
	name, ok := key.(types.String)
	if !ok || len(h.in.Record.Headers) > maxSearchedHeaders {
		return h.asMap().Find(key)
	}
	for _, header := range slices.Backward(h.in.Record.Headers) {
		if header.Key == string(name) {
			return types.String(header.Value), true
		}
	}
	return nil, false
}

func (h headers) Contains(key ref.Val) ref.Val {
	_, found := h.Find(key)
	return types.Bool(found)
}

func (h headers) asMap() traits.Mapper {
	if h.in.headers == nil {
		values := make(map[string]string, len(h.in.Record.Headers))
		for _, header := range h.in.Record.Headers {
			values[header.Key] = string(header.Value)
		}
		h.in.headers = checkedMap{Mapper: types.NewStringStringMap(types.DefaultTypeAdapter, values)}
	}
	return h.in.headers
}

func (h headers) Type() ref.Type                              { return types.MapType }
func (h headers) Get(key ref.Val) ref.Val                     { return h.asMap().Get(key) }
func (h headers) Size() ref.Val                               { return h.asMap().Size() }
func (h headers) Iterator() traits.Iterator                   { return h.asMap().Iterator() }
func (h headers) Equal(other ref.Val) ref.Val                 { return h.asMap().Equal(other) }
func (h headers) Value() any                                  { return h.asMap().Value() }
func (h headers) ConvertToType(t ref.Type) ref.Val            { return h.asMap().ConvertToType(t) }
func (h headers) ConvertToNative(t reflect.Type) (any, error) { return h.asMap().ConvertToNative(t) }
