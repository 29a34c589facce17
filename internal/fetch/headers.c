#include "headers.h"

#include <string.h>

// fetched_message is how librdkafka's private rd_kafka_msg_t starts.
typedef struct {
	rd_kafka_message_t public_part;
	void *links[2];
	int flags, timestamp_type;
	int64_t timestamp;
	void *parsed_headers;
	int status, broker;
	int32_t headers_len;
	const uint8_t *headers;
} fetched_message;

// MAX_HEADERS is librdkafka's limit.
enum { MAX_HEADERS = 100000 };

// read_length reads a zigzag varint of 32 bits.
static int64_t read_length(header_reader *r) {
	uint64_t zigzag = 0;
	for (int shift = 0; shift < 35 && r->at < r->end; shift += 7) {
		uint8_t byte = *r->at++;
		zigzag |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			return (int64_t)(zigzag >> 1) ^ -(int64_t)(zigzag & 1);
		}
	}
	r->damaged = true;
	return 0;
}

static const void *read_bytes(header_reader *r, int64_t length) {
	const uint8_t *bytes = r->at;
	if (length < 0 || length > r->end - r->at) {
		r->damaged = true;
	} else {
		r->at += length;
	}
	return bytes;
}

bool headers_in_place(header_reader *r, const rd_kafka_message_t *m) {
	// A record's headers follow its value. So this holds only if the layout above is right,
	// and not for a tombstone or an old message format.
	const fetched_message *fetched = (const fetched_message *)m;
	if (!m->payload || fetched->headers != (const uint8_t *)m->payload + m->len || fetched->headers_len <= 0) {
		return false;
	}
	*r = (header_reader){.at = fetched->headers, .end = fetched->headers + fetched->headers_len};
	r->count = read_length(r);
	return !r->damaged && r->count <= MAX_HEADERS;
}

int headers_parsed(header_reader *r, const rd_kafka_message_t *m) {
	*r = (header_reader){0};
	rd_kafka_headers_t *parsed;
	int err = rd_kafka_message_headers(m, &parsed);
	if (!err) {
		r->parsed = parsed;
	}
	return err == RD_KAFKA_RESP_ERR__NOENT ? 0 : err;
}

bool next_header(header_reader *r, header *h) {
	if (r->parsed) {
		if (rd_kafka_header_get_all(r->parsed, r->index++, &h->name, &h->value, &h->value_len)) {
			return false;
		}
		h->name_len = strlen(h->name);
		return true;
	}
	if (r->index++ >= r->count) {
		return false;
	}
	int64_t name_len = read_length(r);
	h->name = read_bytes(r, name_len);
	int64_t value_len = read_length(r);
	h->value = value_len == -1 ? NULL : read_bytes(r, value_len);
	if (r->damaged) {
		return false;
	}
	// librdkafka ends a name at a zero byte, and stored fingerprints depend on that.
	h->name_len = strnlen(h->name, name_len);
	h->value_len = h->value ? value_len : 0;
	return true;
}
