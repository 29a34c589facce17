// The few parts of librdkafka's public C API that the Go binding does not wrap.
// The binding links the library; its header is not on our include path.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct rd_kafka_s rd_kafka_t;
typedef struct rd_kafka_queue_s rd_kafka_queue_t;
typedef struct rd_kafka_headers_s rd_kafka_headers_t;
typedef struct rd_kafka_consumer_group_metadata_s rd_kafka_consumer_group_metadata_t;

typedef struct rd_kafka_message_s {
	int err;
	void *topic;
	int32_t partition;
	void *payload;
	size_t len;
	void *key;
	size_t key_len;
	int64_t offset;
	void *internal;
} rd_kafka_message_t;

enum { RD_KAFKA_RESP_ERR__NOENT = -156 };
enum { RD_KAFKA_TIMESTAMP_NOT_AVAILABLE = 0 };

rd_kafka_consumer_group_metadata_t *rd_kafka_consumer_group_metadata(rd_kafka_t *);
int32_t rd_kafka_consumer_group_metadata_generation_id(const rd_kafka_consumer_group_metadata_t *);
const char *rd_kafka_consumer_group_metadata_member_id(const rd_kafka_consumer_group_metadata_t *);
void rd_kafka_consumer_group_metadata_destroy(rd_kafka_consumer_group_metadata_t *);

rd_kafka_queue_t *rd_kafka_queue_get_partition(rd_kafka_t *, const char *topic, int32_t partition);
rd_kafka_queue_t *rd_kafka_queue_get_consumer(rd_kafka_t *);
void rd_kafka_queue_forward(rd_kafka_queue_t *source, rd_kafka_queue_t *destination);
void rd_kafka_queue_io_event_enable(rd_kafka_queue_t *, int fd, const void *payload, size_t size);
void rd_kafka_queue_destroy(rd_kafka_queue_t *);
size_t rd_kafka_queue_length(rd_kafka_queue_t *);
ssize_t rd_kafka_consume_batch_queue(rd_kafka_queue_t *, int timeout_ms, rd_kafka_message_t **, size_t most);

void rd_kafka_message_destroy(rd_kafka_message_t *);
const char *rd_kafka_message_errstr(const rd_kafka_message_t *);
int64_t rd_kafka_message_timestamp(const rd_kafka_message_t *, int *type);
int32_t rd_kafka_message_leader_epoch(const rd_kafka_message_t *);
int rd_kafka_message_headers(const rd_kafka_message_t *, rd_kafka_headers_t **);
int rd_kafka_header_get_all(const rd_kafka_headers_t *, size_t index, const char **name, const void **value, size_t *size);
