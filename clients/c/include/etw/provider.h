/* Providers that declare their names, events and manifest. `etw manifest compile`
 * generates code on these calls, which Windows does not have. */
#ifndef ETW_PROVIDER_H
#define ETW_PROVIDER_H

#include "../evntprov.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Before a variable that a header defines: all files of a program or library share one. */
#define ETW_SELECTANY __attribute__((weak, visibility("hidden")))

typedef struct ETW_KEYWORD {
	const char *Name;
	ULONGLONG Mask;
} ETW_KEYWORD;

typedef struct ETW_EVENT {
	EVENT_DESCRIPTOR Descriptor;
	const char *Name, *Channel; /* either may be NULL */
} ETW_EVENT;

/* All that this points to must last until EventUnregister. Text is UTF-8. */
typedef struct ETW_PROVIDER {
	size_t Size; /* sizeof(ETW_PROVIDER), so that it can grow */
	GUID Id;
	const char *Name;
	/* NULL, or the XML in pieces and then NULL: C promises literals only 4095 bytes. */
	const char *const *Manifest;
	const ETW_KEYWORD *Keywords;
	size_t KeywordCount;
	const ETW_EVENT *Events;
	size_t EventCount;
	/* NULL, or a byte for each event, which the library keeps nonzero while it is wanted. */
	UCHAR *Enabled;
} ETW_PROVIDER;

/* EventRegister with a declaration. The handle serves every call in evntprov.h. */
ETW_API ULONG EtwRegisterProvider(const ETW_PROVIDER *Provider, PENABLECALLBACK EnableCallback, PVOID CallbackContext,
	PREGHANDLE RegHandle);

/* Tests a byte of Enabled. */
#define ETW_ENABLED(flag) (__builtin_expect(__atomic_load_n(&(flag), __ATOMIC_RELAXED) != 0, 0) != 0)

/* EventWriteTransfer of Events[Index], with nothing to look up. */
ETW_API ULONG EtwWriteEvent(REGHANDLE RegHandle, ULONG Index, LPCGUID ActivityId, LPCGUID RelatedActivityId,
	ULONG UserDataCount, const EVENT_DATA_DESCRIPTOR *UserData);

#ifdef __cplusplus
}
#endif

#endif
