/* The catalog holds each description once: a length, a checksum and the bytes, at a
 * multiple of CATALOG_UNIT. That multiple is its type. */
#include "ring.h"

struct entry_header {
	uint32_t size, checksum;
};

static size_t next_start(const struct etw_catalog *c) { return (c->end / CATALOG_UNIT + 1) * CATALOG_UNIT; }

/* FNV-1a. */
static uint32_t checksum(struct etw_span bytes)
{
	uint32_t sum = 2166136261u;
	for (size_t i = 0; i < bytes.size; i++)
		sum = (sum ^ bytes.data[i]) * 16777619u;
	return sum;
}

struct etw_buffer etw_draft_entry(struct etw_catalog *c)
{
	size_t start = next_start(c) + sizeof(struct entry_header), limit = CATALOG_SIZE - CATALOG_UNIT; /* the last type marks links */
	if (start > limit)
		return (struct etw_buffer){.fixed = true, .failed = true};
	return (struct etw_buffer){.data = c->memory + start, .capacity = limit - start, .fixed = true};
}

uint16_t etw_file_entry(struct etw_catalog *c, const struct etw_buffer *draft)
{
	if (draft->failed)
		return 0;
	struct entry_header header = {(uint32_t)draft->size, checksum(etw_contents(draft))};
	size_t start = next_start(c), size = sizeof header + draft->size;
	memcpy(c->memory + start, &header, sizeof header);

	uint16_t *first = &c->first[header.checksum % (sizeof c->first / sizeof *c->first)];
	for (uint16_t type = *first; type; type = c->next[type])
		if (memcmp(c->memory + type * CATALOG_UNIT, c->memory + start, size) == 0)
			return type;
	uint16_t type = (uint16_t)(start / CATALOG_UNIT);
	c->next[type] = *first;
	c->end = start + size;
	return *first = type;
}
