#include "wire.h"

#include <stdlib.h>

enum { MAX_VARINT = 10, MORE = 0x80, ANY_TAG = 0 };

struct etw_span etw_cut(struct etw_span *rest, char separator)
{
	struct etw_span first = *rest;
	const uint8_t *at = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
	if (at)
		first.size = (size_t)(at - rest->data);
	*rest = at ? etw_after(*rest, first.size + 1) : etw_span(NULL, 0);
	return first;
}

/* Returns the number of bytes read, or 0 if they are no varint. */
static size_t read_varint(struct etw_span bytes, uint64_t *number)
{
	*number = 0;
	for (size_t i = 0; i < LEAST(bytes.size, MAX_VARINT); i++) {
		*number |= (uint64_t)(bytes.data[i] & ~MORE) << 7 * i;
		if (bytes.data[i] < MORE)
			return i == MAX_VARINT - 1 && bytes.data[i] > 1 ? 0 : i + 1;
	}
	return 0;
}

static struct etw_span write_varint(uint8_t bytes[MAX_VARINT], uint64_t number)
{
	size_t size = 0;
	for (; number >= MORE; number >>= 7)
		bytes[size++] = (uint8_t)(number | MORE);
	bytes[size++] = (uint8_t)number;
	return etw_span(bytes, size);
}

bool etw_next(struct etw_field *field, uint8_t tag)
{
	while (field->rest.size > 0) {
		uint64_t length;
		size_t start = 1 + read_varint(etw_after(field->rest, 1), &length);
		if (start == 1 || length > field->rest.size - start)
			return false;
		field->tag = field->rest.data[0];
		field->value = etw_span(field->rest.data + start, length);
		field->rest = etw_after(field->rest, start + length);
		if (tag == ANY_TAG || tag == field->tag)
			return true;
	}
	return false;
}

bool etw_well_formed(struct etw_span message)
{
	struct etw_field field = {.rest = message};
	while (etw_next(&field, ANY_TAG))
		;
	return field.rest.size == 0;
}

bool etw_has(struct etw_span message, uint8_t tag) { return etw_next(&(struct etw_field){.rest = message}, tag); }

struct etw_span etw_get(struct etw_span message, uint8_t tag)
{
	struct etw_span last = {0};
	EACH_FIELD(field, message, tag)
		last = field.value;
	return last;
}

uint64_t etw_number(struct etw_span value)
{
	uint64_t number;
	return read_varint(value, &number) ? number : 0;
}

void etw_discard(struct etw_buffer *b)
{
	free(b->data);
	*b = (struct etw_buffer){0};
}

static bool grow(struct etw_buffer *b, size_t least)
{
	size_t capacity = 2 * least + 64;
	uint8_t *data = b->fixed ? NULL : realloc(b->data, capacity);
	if (data) {
		b->data = data;
		b->capacity = capacity;
	}
	return data;
}

void etw_append(struct etw_buffer *b, struct etw_span bytes)
{
	if (!b->failed && bytes.size > b->capacity - b->size)
		b->failed = !grow(b, b->size + bytes.size);
	if (!b->failed && bytes.size > 0) {
		memcpy(b->data + b->size, bytes.data, bytes.size);
		b->size += bytes.size;
	}
}

void etw_begin_field(struct etw_buffer *b, uint8_t tag, size_t size)
{
	uint8_t digits[MAX_VARINT];
	etw_append(b, etw_span(&tag, 1));
	etw_append(b, write_varint(digits, size));
}

void etw_add(struct etw_buffer *b, uint8_t tag, struct etw_span value)
{
	etw_begin_field(b, tag, value.size);
	etw_append(b, value);
}

void etw_add_number(struct etw_buffer *b, uint8_t tag, uint64_t number)
{
	uint8_t digits[MAX_VARINT];
	etw_add(b, tag, write_varint(digits, number));
}
