// The parts of librdkafka's public C API that are called from here. The Go binding
// links the library; its header is not on our include path.
#pragma once
#include <netdb.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/types.h>

typedef struct rd_kafka_s rd_kafka_t;
typedef struct rd_kafka_conf_s rd_kafka_conf_t;
typedef struct rd_kafka_queue_s rd_kafka_queue_t;
typedef struct rd_kafka_op_s rd_kafka_event_t;
typedef struct rd_kafka_error_s rd_kafka_error_t;
typedef struct rd_kafka_headers_s rd_kafka_headers_t;

typedef struct rd_kafka_message_s {
	int err;
	void *topic;
	int32_t partition;
	void *payload;
	size_t len;
	void *key;
	size_t key_len;
	int64_t offset;
	void *opaque;
} rd_kafka_message_t;

enum { RD_KAFKA_PRODUCER = 0 };
enum { RD_KAFKA_MSG_F_COPY = 0x2 };
enum { RD_KAFKA_EVENT_DR = 0x1, RD_KAFKA_EVENT_ERROR = 0x8, RD_KAFKA_EVENT_OAUTHBEARER_TOKEN_REFRESH = 0x100 };
enum {
	RD_KAFKA_VTYPE_END = 0,
	RD_KAFKA_VTYPE_TOPIC = 1,
	RD_KAFKA_VTYPE_PARTITION = 3,
	RD_KAFKA_VTYPE_VALUE = 4,
	RD_KAFKA_VTYPE_KEY = 5,
	RD_KAFKA_VTYPE_OPAQUE = 6,
	RD_KAFKA_VTYPE_MSGFLAGS = 7,
	RD_KAFKA_VTYPE_TIMESTAMP = 8,
	RD_KAFKA_VTYPE_HEADERS = 10,
};

rd_kafka_conf_t *rd_kafka_conf(rd_kafka_t *);
rd_kafka_conf_t *rd_kafka_conf_new(void);
int rd_kafka_conf_set(rd_kafka_conf_t *, const char *name, const char *value, char *errstr, size_t errstr_size);
void rd_kafka_conf_set_events(rd_kafka_conf_t *, int events);
void rd_kafka_conf_set_socket_cb(rd_kafka_conf_t *, int (*)(int domain, int type, int protocol, void *opaque));
void rd_kafka_conf_set_resolve_cb(rd_kafka_conf_t *, int (*)(const char *node, const char *service, const struct addrinfo *hints, struct addrinfo **result, void *opaque));
void rd_kafka_conf_destroy(rd_kafka_conf_t *);

rd_kafka_t *rd_kafka_new(int type, rd_kafka_conf_t *, char *errstr, size_t errstr_size);
const char *rd_kafka_name(const rd_kafka_t *);
int rd_kafka_fatal_error(rd_kafka_t *, char *errstr, size_t errstr_size);
void rd_kafka_destroy(rd_kafka_t *);

rd_kafka_error_t *rd_kafka_sasl_set_credentials(rd_kafka_t *, const char *username, const char *password);
int rd_kafka_oauthbearer_set_token(rd_kafka_t *, const char *value, int64_t expiry_ms, const char *principal,
	const char **extensions, size_t extension_size, char *errstr, size_t errstr_size);
int rd_kafka_oauthbearer_set_token_failure(rd_kafka_t *, const char *errstr);

int rd_kafka_error_code(const rd_kafka_error_t *);
const char *rd_kafka_error_string(const rd_kafka_error_t *);
void rd_kafka_error_destroy(rd_kafka_error_t *);

int rd_kafka_set_log_queue(rd_kafka_t *, rd_kafka_queue_t *);
rd_kafka_queue_t *rd_kafka_queue_new(rd_kafka_t *);
rd_kafka_queue_t *rd_kafka_queue_get_main(rd_kafka_t *);
rd_kafka_queue_t *rd_kafka_queue_get_consumer(rd_kafka_t *);
rd_kafka_queue_t *rd_kafka_queue_get_partition(rd_kafka_t *, const char *topic, int32_t partition);
void rd_kafka_queue_forward(rd_kafka_queue_t *source, rd_kafka_queue_t *destination);
void rd_kafka_queue_io_event_enable(rd_kafka_queue_t *, int fd, const void *payload, size_t size);
size_t rd_kafka_queue_length(rd_kafka_queue_t *);
rd_kafka_event_t *rd_kafka_queue_poll(rd_kafka_queue_t *, int timeout_ms);
rd_kafka_message_t *rd_kafka_consume_queue(rd_kafka_queue_t *, int timeout_ms);
void rd_kafka_queue_destroy(rd_kafka_queue_t *);

int rd_kafka_event_type(const rd_kafka_event_t *);
int rd_kafka_event_error(rd_kafka_event_t *);
const char *rd_kafka_event_error_string(rd_kafka_event_t *);
int rd_kafka_event_log(rd_kafka_event_t *, const char **tag, const char **text, int *level);
const rd_kafka_message_t *rd_kafka_event_message_next(rd_kafka_event_t *);
void rd_kafka_event_destroy(rd_kafka_event_t *);

const char *rd_kafka_message_errstr(const rd_kafka_message_t *);
void rd_kafka_message_destroy(rd_kafka_message_t *);

rd_kafka_headers_t *rd_kafka_headers_new(size_t initial_count);
int rd_kafka_header_add(rd_kafka_headers_t *, const char *name, ssize_t name_size, const void *value, ssize_t value_size);
void rd_kafka_headers_destroy(rd_kafka_headers_t *);
int rd_kafka_producev(rd_kafka_t *, ...);
