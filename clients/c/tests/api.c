/* The actor's verbs for the rest of the API. */
#include "actor.h"

#include <errno.h>

static const GUID plain_id = {0x2b7e1516, 0x28ae, 0x4d2a, {0xab, 0xf7, 0x15, 0x88, 0x09, 0xcf, 0x4f, 0x03}};

static void write_plainly(void)
{
	REGHANDLE handle;
	EVENT_DESCRIPTOR event;
	EVENT_DATA_DESCRIPTOR data[40];
	UCHAR bytes[40];
	GUID outer = {.Data1 = 1}, other = {.Data1 = 2}, swapped = outer;
	errno = EDOM;
	CHECK(EventRegister(&plain_id, NULL, NULL, &handle) == ERROR_SUCCESS);
	EventDescCreate(&event, 7, 1, 16, 3, 9, 2, 0x30);
	for (ULONG i = 0; i < sizeof bytes; i++) {
		bytes[i] = (UCHAR)i;
		EventDataDescCreate(&data[i], bytes, i);
		data[i].Reserved = 0x01010101; /* which code that never heard of types may leave */
	}
	/* The first write of an event and the later ones take different paths. */
	for (int i = 0; i < 2; i++)
		CHECK(EventWrite(handle, &event, sizeof bytes, data) == ERROR_SUCCESS);

	CHECK(EventActivityIdControl(EVENT_ACTIVITY_CTRL_GET_SET_ID, &swapped) == ERROR_SUCCESS && swapped.Data1 == 0);
	CHECK(EventWrite(handle, &event, 0, NULL) == ERROR_SUCCESS);
	CHECK(EventWriteTransfer(handle, &event, &other, &outer, 0, NULL) == ERROR_SUCCESS);
	CHECK(EventWriteEx(handle, &event, 0, 0, NULL, &other, 0, NULL) == ERROR_SUCCESS);
	CHECK(EventActivityIdControl(EVENT_ACTIVITY_CTRL_SET_ID, &swapped) == ERROR_SUCCESS);

	for (int i = 0; i < 2; i++)
		CHECK(EventWriteString(handle, 2, 1, L"wide \u00e9\U0001F600") == ERROR_SUCCESS);
	CHECK((EventWriteString)(handle, 2, 1, u"narrow \u00e9\U0001F600") == ERROR_SUCCESS);
	CHECK(EventUnregister(handle) == ERROR_SUCCESS && errno == EDOM);
}

static void make_mistakes(void)
{
	static REGHANDLE handles[2048];
	REGHANDLE old, handle = 1;
	EVENT_DESCRIPTOR event = {0};
	EVENT_DATA_DESCRIPTOR data[MAX_EVENT_DATA_DESCRIPTORS + 1] = {{0}};
	GUID first, second, previous;
	CHECK(EventRegister(NULL, NULL, NULL, &handle) == ERROR_INVALID_PARAMETER && handle == 0);
	CHECK(EventWrite(0, &event, 0, NULL) == ERROR_INVALID_HANDLE && !EventEnabled(0, &event) && EventUnregister(0) == ERROR_INVALID_HANDLE);

	CHECK(EventRegister(&plain_id, NULL, NULL, &old) == ERROR_SUCCESS && EventUnregister(old) == ERROR_SUCCESS);
	CHECK(EventRegister(&plain_id, NULL, NULL, &handle) == ERROR_SUCCESS && EventEnabled(handle, &event));
	CHECK(EventWrite(old, &event, 0, NULL) == ERROR_INVALID_HANDLE && EventUnregister(old) == ERROR_INVALID_HANDLE);
	CHECK(EventWrite(handle, NULL, 0, NULL) == ERROR_INVALID_PARAMETER && EventWrite(handle, &event, 1, NULL) == ERROR_INVALID_PARAMETER);
	CHECK(EventWrite(handle, &event, MAX_EVENT_DATA_DESCRIPTORS + 1, data) == ERROR_INVALID_PARAMETER);
	CHECK(EventWriteString(handle, 0, 0, NULL) == ERROR_INVALID_PARAMETER);
	CHECK(EtwWriteEvent(Test_DeclaredHandle, 2, NULL, NULL, 0, NULL) == ERROR_INVALID_PARAMETER);
	CHECK(EventSetInformation(handle, EventProviderSetTraits, (char[]){4, 0, 'n', 'o'}, 4) == ERROR_INVALID_PARAMETER);
	CHECK(EventSetInformation(handle, MaxEventInfo, NULL, 0) == ERROR_NOT_SUPPORTED);
	CHECK(EventSetInformation(handle, EventProviderUseDescriptorType, &(BOOLEAN){TRUE}, 1) == ERROR_SUCCESS);
	EventDataDescCreate(data, "\77\0\0Short", 9);
	data->Type = EVENT_DATA_DESCRIPTOR_TYPE_EVENT_METADATA;
	CHECK(EventWrite(handle, &event, 1, data) == ERROR_INVALID_PARAMETER && EventUnregister(handle) == ERROR_SUCCESS);

	CHECK(EventActivityIdControl(9, &first) == ERROR_INVALID_PARAMETER);
	CHECK(EventActivityIdControl(EVENT_ACTIVITY_CTRL_CREATE_ID, &first) == ERROR_SUCCESS);
	CHECK(EventActivityIdControl(EVENT_ACTIVITY_CTRL_CREATE_SET_ID, &previous) == ERROR_SUCCESS);
	CHECK(EventActivityIdControl(EVENT_ACTIVITY_CTRL_GET_ID, &second) == ERROR_SUCCESS);
	CHECK(!memcmp(&previous, &(GUID){0}, sizeof previous) && memcmp(&first, &second, sizeof first) && second.Data3);

	size_t count = 0;
	while (EventRegister(&(GUID){.Data1 = (ULONG)count}, NULL, NULL, &handles[count]) == ERROR_SUCCESS)
		count++;
	CHECK(count == 2048 - 2 && handles[count] == 0);
}

static void leave(LPCGUID source, ULONG code, UCHAR level, ULONGLONG any, ULONGLONG all, PEVENT_FILTER_DESCRIPTOR filter, PVOID handle)
{
	(void)source, (void)level, (void)any, (void)all, (void)filter;
	CHECK(code == EVENT_CONTROL_CODE_ENABLE_PROVIDER && EventWriteString(*(REGHANDLE *)handle, 0, 0, u"leaving") == ERROR_SUCCESS);
	CHECK(EventUnregister(*(REGHANDLE *)handle) == ERROR_SUCCESS);
	CHECK(puts("left") >= 0 && fflush(stdout) == 0);
}

/* Neither may end in a call, which would leave no frame. */
__attribute__((noinline)) void inner_function(void) { CHECK(EventWriteNote(u"deep") == ERROR_SUCCESS); }

__attribute__((noinline)) const char *outer_function(void)
{
	inner_function();
	return "ok";
}

const char *use_api(const char *verb)
{
	static REGHANDLE leaver;
	if (!strcmp(verb, "plain"))
		write_plainly();
	else if (!strcmp(verb, "mistakes"))
		make_mistakes();
	else if (!strcmp(verb, "leaver"))
		CHECK(EventRegister(&plain_id, leave, &leaver, &leaver) == ERROR_SUCCESS);
	else
		return !strcmp(verb, "deep") ? outer_function() : NULL;
	return "ok";
}
