#include "payload.h"

uint8_t *etw_put_utf16(uint8_t *to, const uint8_t *utf32, size_t size)
{
	for (uint32_t c; size >= sizeof c; size -= sizeof c, utf32 += sizeof c, to += 2) {
		memcpy(&c, utf32, sizeof c);
		if (UNLIKELY(c > 0x10ffff)) {
			c = 0xfffd;
		} else if (UNLIKELY(c > 0xffff)) {
			memcpy(to, &(uint16_t){(uint16_t)(0xd800 | (c - 0x10000) >> 10)}, 2);
			to += 2;
			c = 0xdc00 | (c & 0x3ff);
		}
		memcpy(to, &(uint16_t){(uint16_t)c}, 2);
	}
	return to;
}

static size_t put(uint8_t *to, size_t at, size_t room, const void *bytes, size_t size)
{
	if (at < room)
		etw_copy(to + at, bytes, LEAST(size, room - at));
	return at + size;
}

/* Writes what fits in room, and returns the whole size. */
static size_t walk(struct etw_payload payload, uint8_t *to, size_t room)
{
	size_t at = 0;
	for (ULONG i = 0; i < payload.count; i++) {
		const EVENT_DATA_DESCRIPTOR *piece = &payload.pieces[i];
		if (piece->Reserved == ETW_DATA_UTF32) {
			uint8_t block[256];
			for (size_t from = 0; from < piece->Size && at <= UINT16_MAX; from += sizeof block) {
				uint8_t *end = etw_put_utf16(block, etw_data_of(piece) + from, LEAST(sizeof block, piece->Size - from));
				at = put(to, at, room, block, (size_t)(end - block));
			}
		} else if (!payload.typed || !piece->Type) {
			at = put(to, at, room, etw_data_of(piece), piece->Size);
		}
	}
	return at;
}

size_t etw_payload_size(struct etw_payload payload) { return walk(payload, NULL, 0); }

void etw_put_payload(struct etw_payload payload, uint8_t *to, size_t size)
{
	size_t written = walk(payload, to, size);
	if (written < size)
		memset(to + written, 0, size - written);
}
