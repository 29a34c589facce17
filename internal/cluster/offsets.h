#include "rdkafka.h"

// More of librdkafka's public API.
typedef struct rd_kafka_topic_partition_list_s rd_kafka_topic_partition_list_t;
typedef struct rd_kafka_ListOffsetsResultInfo_s rd_kafka_ListOffsetsResultInfo_t;

typedef struct rd_kafka_topic_partition_s {
	char *topic;
	int32_t partition;
	int64_t offset;
	void *metadata;
	size_t metadata_size;
	void *opaque;
	int err;
	void *internal;
} rd_kafka_topic_partition_t;

rd_kafka_topic_partition_list_t *rd_kafka_topic_partition_list_new(int size);
rd_kafka_topic_partition_t *rd_kafka_topic_partition_list_add(rd_kafka_topic_partition_list_t *, const char *topic, int32_t partition);
void rd_kafka_topic_partition_list_destroy(rd_kafka_topic_partition_list_t *);
int32_t rd_kafka_topic_partition_get_leader_epoch(const rd_kafka_topic_partition_t *);

void rd_kafka_queue_cb_event_enable(rd_kafka_queue_t *, void (*)(rd_kafka_t *, void *opaque), void *opaque);

rd_kafka_error_t *rd_kafka_AdminOptions_set_isolation_level(rd_kafka_AdminOptions_t *, int level);
void rd_kafka_ListOffsets(rd_kafka_t *, rd_kafka_topic_partition_list_t *, const rd_kafka_AdminOptions_t *, rd_kafka_queue_t *);
const rd_kafka_event_t *rd_kafka_event_ListOffsets_result(rd_kafka_event_t *);
const rd_kafka_ListOffsetsResultInfo_t **rd_kafka_ListOffsets_result_infos(const rd_kafka_event_t *, size_t *count);
const rd_kafka_topic_partition_t *rd_kafka_ListOffsetsResultInfo_topic_partition(const rd_kafka_ListOffsetsResultInfo_t *);

// start_list_offsets is rd_kafka_ListOffsets, called on librdkafka's main thread.
//
// On any other it is not safe. When a partition has no leader, or its topic is gone,
// it signs up for the next metadata while it still works on the request. If that
// comes just then, the main thread takes the request too, and both free it.
void start_list_offsets(rd_kafka_t *, rd_kafka_topic_partition_list_t *, int isolation_level, int timeout_ms, rd_kafka_queue_t *answers);
