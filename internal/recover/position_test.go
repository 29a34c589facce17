package recover

import (
	"reflect"
	"testing"

	"github.com/kafkasidecar/kafka-sidecar/internal/record"
)

// A field that Equal overlooked would be committed late.
func TestPositionsThatDifferInAnyFieldAreNotEqual(t *testing.T) {
	t.Parallel()
	whole := func() Position {
		return Position{Progress: record.Progress{Done: []record.Range{{}}}, Fingerprint: &record.Fingerprint{}, Parked: &record.ParkedMark{}}
	}
	changed := whole()
	var changeEach func(name string, field reflect.Value)
	changeEach = func(name string, field reflect.Value) {
		switch field.Kind() {
		case reflect.Struct:
			for i := range field.NumField() {
				changeEach(name+"."+field.Type().Field(i).Name, field.Field(i))
			}
			return
		case reflect.Pointer:
			changeEach(name, field.Elem())
			field.SetZero()
		case reflect.Slice:
			changeEach(name, field.Index(0))
			field.SetZero()
		case reflect.String:
			field.SetString("other")
		default:
			field.Set(reflect.ValueOf(1).Convert(field.Type()))
		}
		if changed.Equal(whole()) || whole().Equal(changed) {
			t.Errorf("a change of %s goes unnoticed", name)
		}
		if field.SetZero(); field.Kind() == reflect.Pointer || field.Kind() == reflect.Slice {
			changed = whole()
		}
		if !changed.Equal(whole()) {
			t.Fatalf("positions differ after %s was put back", name)
		}
	}
	changeEach("Position", reflect.ValueOf(&changed).Elem())
}
