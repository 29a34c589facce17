// Draining a queue takes two calls, however many records there are: batch_pop
// says how much memory they need, and batch_copy fills it.
#include "rdkafka.h"

enum { BATCH_MAX = 1024, TAKEN_MAX = 32, NULL_LENGTH = -1 };

// partition_queue is librdkafka's queue, and the messages that have been taken from it and not read.
typedef struct {
	rd_kafka_queue_t *handle;
	rd_kafka_message_t *taken[TAKEN_MAX];
	int32_t next, count;
	// small_in_a_row counts the small messages since the last large one, up to TAKEN_MAX.
	int32_t small_in_a_row;
	// parsed counts the messages whose headers could not be read in place.
	int64_t parsed;
} partition_queue;

typedef struct {
	int64_t offset, timestamp;
	int32_t epoch, key_len, value_len, headers, headers_in_place;
} batch_record;

typedef struct {
	int32_t key_len, value_len;
} batch_header;

typedef struct {
	int32_t count, headers;
	int64_t bytes;
	// emptied says that the queue had nothing more.
	int32_t emptied;
	// err is the event that came after the records, or 0.
	int32_t err;
	int64_t err_offset;
	char err_text[512];
	// The messages are kept as integers, which Go's collector leaves alone.
	uintptr_t messages[BATCH_MAX];
	batch_record records[BATCH_MAX];
} batch;

// batch_pop takes records until their bytes and overheads reach room.
void batch_pop(batch *, partition_queue *, int64_t room, int64_t record_overhead, int64_t header_overhead);

// batch_copy writes each record's key, value and headers to data, one after
// another, and frees the messages.
void batch_copy(batch *, char *data, batch_header *headers);

void queue_discard(partition_queue *);
