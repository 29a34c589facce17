// A header_reader goes through the headers of one fetched message.
#include <stdbool.h>

#include "rdkafka.h"

typedef struct {
	const char *name;
	size_t name_len;
	// value is NULL for a null one.
	const void *value;
	size_t value_len;
} header;

typedef struct {
	// Either parsed is set, or the next three.
	const rd_kafka_headers_t *parsed;
	const uint8_t *at, *end;
	int64_t count;
	int64_t index;
	// damaged says that the bytes ended before the headers did.
	bool damaged;
} header_reader;

// headers_in_place reads the headers where they lie in the broker's response, which saves
// librdkafka's six allocations. It is false for a message where that cannot be done.
bool headers_in_place(header_reader *, const rd_kafka_message_t *);

// headers_parsed has librdkafka parse them, and returns its error.
int headers_parsed(header_reader *, const rd_kafka_message_t *);

// next_header is false after the last.
bool next_header(header_reader *, header *);
