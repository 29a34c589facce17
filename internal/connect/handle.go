package connect

import (
	"errors"
	"reflect"
	"unsafe"
)

var errHandleMoved = errors.New("this version of confluent-kafka-go keeps its rd_kafka_t elsewhere; build with the version in go.mod")

// Handle returns the consumer's rd_kafka_t, for calls that the binding does not
// wrap. It is valid until Close.
func (c *Consumer) Handle() (unsafe.Pointer, error) { return handleOf(c.Consumer) }

// handleOf takes the rd_kafka_t of a consumer or a producer by reflection, since
// the binding does not export it.
func handleOf(client any) (unsafe.Pointer, error) {
	if native, ok := client.(*nativeProducer); ok {
		return unsafe.Pointer(native.handle), nil
	}
	handle := reflect.ValueOf(client).Elem().FieldByName("handle")
	if handle.Kind() != reflect.Struct {
		return nil, errHandleMoved
	}
	rk := handle.FieldByName("rk")
	if rk.Kind() != reflect.Pointer || rk.IsNil() || rk.Type().Elem().Name() != "_Ctype_struct_rd_kafka_s" {
		return nil, errHandleMoved
	}
	return rk.UnsafePointer(), nil
}
