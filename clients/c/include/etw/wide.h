/* Wide text of either kind: UTF-16, or L"" where wchar_t has 32 bits. Payloads
 * always get UTF-16. evntprov.h includes this file. */
#ifndef ETW_WIDE_H
#define ETW_WIDE_H

#include "types.h"

/* ETW_WIDE(text) makes one from a WCHAR or wchar_t string, or from NULL. */
typedef struct ETW_WIDE_TEXT {
	const void *Text;
	size_t UnitSize;
} ETW_WIDE_TEXT;

static inline ETW_WIDE_TEXT EtwWideFromUtf16(PCWSTR Text)
{
	ETW_WIDE_TEXT wide = {Text, sizeof *Text};
	return wide;
}

static inline ETW_WIDE_TEXT EtwWideFromWchar(const wchar_t *Text)
{
	ETW_WIDE_TEXT wide = {Text, sizeof *Text};
	return wide;
}

/* The number of units before the terminator. */
static inline size_t EtwWideLength(ETW_WIDE_TEXT Wide)
{
	size_t length = 0;
	if (Wide.UnitSize == sizeof(WCHAR))
		while (((PCWSTR)Wide.Text)[length])
			length++;
	else
		while (((const wchar_t *)Wide.Text)[length])
			length++;
	return length;
}

#ifdef __cplusplus
extern "C++" {
static inline ETW_WIDE_TEXT EtwWideFrom(PCWSTR Text) { return EtwWideFromUtf16(Text); }

/* Templates lose a tie, so NULL is not ambiguous. */
template <typename = void> static inline ETW_WIDE_TEXT EtwWideFrom(const wchar_t *Text) { return EtwWideFromWchar(Text); }
template <typename = void> static inline ETW_WIDE_TEXT EtwWideFrom(const char16_t *Text)
{
	return ETW_WIDE_TEXT{Text, sizeof *Text};
}
}
#define ETW_WIDE(text) EtwWideFrom(text)
#else
#define ETW_WIDE(text) \
	(__extension__ _Generic((text), wchar_t *: EtwWideFromWchar, const wchar_t *: EtwWideFromWchar, default: EtwWideFromUtf16)(text))
#endif

#endif
