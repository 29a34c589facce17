#include "batch.h"

#include <stdio.h>
#include <string.h>

#include "headers.h"

// SMALL_MESSAGE is the most that the key and value of a small message have.
enum { SMALL_MESSAGE = 4096 };

static void note_size(partition_queue *q, const rd_kafka_message_t *m) {
	if (m->key_len + m->len > SMALL_MESSAGE) {
		q->small_in_a_row = 0;
	} else if (q->small_in_a_row < TAKEN_MAX) {
		q->small_in_a_row++;
	}
}

// next_message returns NULL if there is none. Each call of librdkafka reads the clock and
// takes several locks, so it asks for many. Those no longer count against the queue's limit,
// so it asks for no more than have been small in a row.
static rd_kafka_message_t *next_message(partition_queue *q) {
	if (q->next == q->count) {
		ssize_t taken = rd_kafka_consume_batch_queue(q->handle, 0, q->taken, q->small_in_a_row ? q->small_in_a_row : 1);
		q->next = q->count = 0;
		if (taken <= 0) {
			return NULL;
		}
		q->count = (int32_t)taken;
		for (int32_t i = 0; i < q->count; i++) {
			note_size(q, q->taken[i]);
		}
	}
	return q->taken[q->next++];
}

static void stop_at(batch *b, rd_kafka_message_t *m, int err, const char *text) {
	b->err = err;
	b->err_offset = m->offset;
	snprintf(b->err_text, sizeof b->err_text, "%s", text ? text : "");
	rd_kafka_message_destroy(m);
}

// measure_headers adds them to the batch's sizes, unless they are damaged.
static bool measure_headers(batch *b, header_reader *headers) {
	int32_t count = 0;
	int64_t bytes = 0;
	for (header h; next_header(headers, &h); count++) {
		bytes += h.name_len + (h.value ? h.value_len : 0);
	}
	if (!headers->damaged) {
		b->headers += count;
		b->bytes += bytes;
	}
	return !headers->damaged;
}

void batch_pop(batch *b, partition_queue *queue, int64_t room, int64_t record_overhead, int64_t header_overhead) {
	b->count = b->headers = b->emptied = b->err = 0;
	b->bytes = 0;
	while (b->count < BATCH_MAX && b->bytes + b->count * record_overhead + b->headers * header_overhead < room) {
		rd_kafka_message_t *m = next_message(queue);
		if (!m) {
			b->emptied = 1;
			return;
		}
		if (m->err) {
			stop_at(b, m, m->err, rd_kafka_message_errstr(m));
			return;
		}
		header_reader headers;
		bool in_place = headers_in_place(&headers, m) && measure_headers(b, &headers);
		if (!in_place) {
			queue->parsed++;
			int err = headers_parsed(&headers, m);
			if (err) {
				stop_at(b, m, err, "the record's headers are damaged");
				return;
			}
			measure_headers(b, &headers);
		}
		b->bytes += (m->key ? m->key_len : 0) + (m->payload ? m->len : 0);
		b->records[b->count].headers_in_place = in_place;
		b->messages[b->count++] = (uintptr_t)m;
	}
}

static int32_t put(char **data, const void *bytes, size_t size) {
	if (!bytes) {
		return NULL_LENGTH;
	}
	memcpy(*data, bytes, size);
	*data += size;
	return (int32_t)size;
}

// timestamp_of gives -1 for a record in message format 0, which has no timestamp.
// librdkafka gives 0, which is a time in 1970.
static int64_t timestamp_of(const rd_kafka_message_t *m) {
	int type;
	int64_t timestamp = rd_kafka_message_timestamp(m, &type);
	return type == RD_KAFKA_TIMESTAMP_NOT_AVAILABLE ? -1 : timestamp;
}

void batch_copy(batch *b, char *data, batch_header *lengths) {
	for (int32_t i = 0; i < b->count; i++) {
		rd_kafka_message_t *m = (rd_kafka_message_t *)b->messages[i];
		batch_record *r = &b->records[i];
		r->offset = m->offset;
		r->timestamp = timestamp_of(m);
		r->epoch = rd_kafka_message_leader_epoch(m);
		r->key_len = put(&data, m->key, m->key_len);
		r->value_len = put(&data, m->payload, m->len);

		// batch_pop has seen that these succeed.
		header_reader headers;
		if (r->headers_in_place) {
			headers_in_place(&headers, m);
		} else {
			headers_parsed(&headers, m);
		}
		r->headers = 0;
		for (header h; next_header(&headers, &h); r->headers++, lengths++) {
			lengths->key_len = put(&data, h.name, h.name_len);
			lengths->value_len = put(&data, h.value, h.value_len);
		}
		rd_kafka_message_destroy(m);
	}
}

void queue_discard(partition_queue *queue) {
	rd_kafka_message_t *m;
	while ((m = next_message(queue))) {
		rd_kafka_message_destroy(m);
	}
}
