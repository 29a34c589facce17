package connect

// #include "rdkafka.h"
import "C"

import (
	"unsafe"

	"github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// nativeProducer is the rd_kafka_t of a PlainProducer, and its login.
type nativeProducer struct{ handle *C.rd_kafka_t }

// errorText is where librdkafka describes a failure.
type errorText [512]C.char

// errorOf is nil for the code that means no error. Without a text, the code's own is used.
func errorOf(code C.int, text *C.char) error {
	if code == 0 {
		return nil
	}
	return kafka.NewError(kafka.ErrorCode(code), C.GoString(text), false)
}

func newNativeProducer(settings kafka.ConfigMap) (*nativeProducer, error) {
	conf := C.rd_kafka_conf_new()
	C.rd_kafka_conf_set_events(conf, C.RD_KAFKA_EVENT_DR|C.RD_KAFKA_EVENT_ERROR|C.RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH)
	var text errorText
	if configure(conf, settings, &text) {
		if handle := C.rd_kafka_new(C.RD_KAFKA_PRODUCER, conf, &text[0], C.size_t(len(text))); handle != nil {
			return &nativeProducer{handle}, nil
		}
	}
	C.rd_kafka_conf_destroy(conf)
	return nil, kafka.NewError(kafka.ErrInvalidArg, C.GoString(&text[0]), false)
}

func configure(conf *C.rd_kafka_conf_t, settings kafka.ConfigMap, failure *errorText) bool {
	set := func(name string) bool { return setProperty(conf, name, settings[name], failure) }
	// Plug-ins go first, since they bring properties of their own.
	const plugins = "plugin.library.paths"
	if settings[plugins] != nil && !set(plugins) {
		return false
	}
	for name := range settings {
		if name != plugins && !set(name) {
			return false
		}
	}
	return true
}

func (n *nativeProducer) SetSaslCredentials(username, password string) error {
	cUsername, cPassword := C.CString(username), C.CString(password)
	defer C.free(unsafe.Pointer(cUsername))
	defer C.free(unsafe.Pointer(cPassword))
	failure := C.rd_kafka_sasl_set_credentials(n.handle, cUsername, cPassword)
	if failure == nil {
		return nil
	}
	defer C.rd_kafka_error_destroy(failure)
	return errorOf(C.rd_kafka_error_code(failure), C.rd_kafka_error_string(failure))
}

// SetOAuthBearerToken leaves out extensions, which newToken never makes.
func (n *nativeProducer) SetOAuthBearerToken(token kafka.OAuthBearerToken) error {
	value, principal := C.CString(token.TokenValue), C.CString(token.Principal)
	defer C.free(unsafe.Pointer(value))
	defer C.free(unsafe.Pointer(principal))
	var text errorText
	code := C.rd_kafka_oauthbearer_set_token(n.handle, value, C.int64_t(token.Expiration.UnixMilli()), principal, nil, 0, &text[0], C.size_t(len(text)))
	return errorOf(code, &text[0])
}

func (n *nativeProducer) SetOAuthBearerTokenFailure(reason string) error {
	text := C.CString(reason)
	defer C.free(unsafe.Pointer(text))
	return errorOf(C.rd_kafka_oauthbearer_set_token_failure(n.handle, text), nil)
}
