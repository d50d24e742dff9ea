#include "payload.h"

/* Returns the size in bytes. */
static size_t to_utf16(const uint8_t *utf32, uint16_t units[2])
{
	uint32_t c;
	memcpy(&c, utf32, sizeof c);
	if (c <= 0xffff || c > 0x10ffff) {
		units[0] = c <= 0xffff ? (uint16_t)c : 0xfffd;
		return 2;
	}
	units[0] = (uint16_t)(0xd800 | (c - 0x10000) >> 10);
	units[1] = (uint16_t)(0xdc00 | (c & 0x3ff));
	return 4;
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
		uint16_t units[2];
		if (piece->Reserved == ETW_DATA_UTF32) {
			for (size_t from = 0; from + 4 <= piece->Size && at <= UINT16_MAX; from += 4)
				at = put(to, at, room, units, to_utf16(etw_data_of(piece) + from, units));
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
