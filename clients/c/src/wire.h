/* The encoding that programs and sessions share: a run of fields, each a tag byte, a
 * varint length and that many bytes. Readers skip tags that they do not know. */
#ifndef ETW_WIRE_H
#define ETW_WIRE_H

#include "system.h"

/* Bytes that belong to someone else. */
struct etw_span {
	const uint8_t *data;
	size_t size;
};

static inline struct etw_span etw_span(const void *data, size_t size) { return (struct etw_span){data, size}; }
static inline struct etw_span etw_text(const char *text) { return etw_span(text, text ? strlen(text) : 0); }
static inline struct etw_span etw_after(struct etw_span s, size_t count) { return etw_span(s.data + count, s.size - count); }
static inline bool etw_same(struct etw_span a, struct etw_span b)
{
	return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Takes what comes before the first separator, or else everything, off rest. */
INTERNAL struct etw_span etw_cut(struct etw_span *rest, char separator);

struct etw_field {
	struct etw_span rest, value;
	uint8_t tag;
};

/* Steps to the next field with the tag. It stops at a malformed one, leaving some rest. */
INTERNAL bool etw_next(struct etw_field *field, uint8_t tag);
#define EACH_FIELD(field, message, wanted) for (struct etw_field field = {.rest = (message)}; etw_next(&field, wanted);)

INTERNAL bool etw_well_formed(struct etw_span message);
INTERNAL bool etw_has(struct etw_span message, uint8_t tag);
/* The value of the last field with the tag; empty if there is none. */
INTERNAL struct etw_span etw_get(struct etw_span message, uint8_t tag);
/* The number in a value, or 0 if it holds none. */
INTERNAL uint64_t etw_number(struct etw_span value);
static inline uint64_t etw_get_number(struct etw_span message, uint8_t tag) { return etw_number(etw_get(message, tag)); }

/* A buffer starts as zeros and grows by malloc, unless it is fixed. */
struct etw_buffer {
	uint8_t *data;
	size_t size, capacity;
	bool fixed, failed; /* once it has failed, nothing more is added */
};

static inline struct etw_span etw_contents(const struct etw_buffer *b) { return etw_span(b->data, b->size); }
INTERNAL void etw_discard(struct etw_buffer *b);
INTERNAL void etw_append(struct etw_buffer *b, struct etw_span bytes);
/* Starts a field, whose value the caller appends. */
INTERNAL void etw_begin_field(struct etw_buffer *b, uint8_t tag, size_t size);
INTERNAL void etw_add(struct etw_buffer *b, uint8_t tag, struct etw_span value);
INTERNAL void etw_add_number(struct etw_buffer *b, uint8_t tag, uint64_t number);
static inline void etw_add_flag(struct etw_buffer *b, uint8_t tag, bool set)
{
	if (set)
		etw_begin_field(b, tag, 0);
}

#endif
