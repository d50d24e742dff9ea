// Instrumented as it would be for Windows.
#include <windows.h>

#include <evntprov.h>
#include <evntrace.h>
#include <winmeta.h>

DEFINE_GUID(Declared, 0x5d3c1b0e, 0x8f27, 0x4a61, 0xb3, 0xc9, 0x0a, 0x7e, 0x44, 0xd2, 0xf9, 0x01);

EXTERN_C __declspec(selectany) const EVENT_DESCRIPTOR Note = {2, 0, 17, WINEVENT_LEVEL_VERBOSE, WINEVENT_OPCODE_INFO, 0, 0x2};

static struct Provider {
	REGHANDLE handle = 0;
	bool enabled = false;

	static VOID NTAPI OnEnable(_In_ LPCGUID, _In_ ULONG code, UCHAR, ULONGLONG, ULONGLONG, _In_opt_ PEVENT_FILTER_DESCRIPTOR, PVOID self)
	{
		static_cast<Provider *>(self)->enabled = code != EVENT_CONTROL_CODE_DISABLE_PROVIDER;
	}

	Provider() { EventRegister(&Declared, OnEnable, this, &handle); }

	~Provider()
	{
		EventWriteString(handle, TRACE_LEVEL_INFORMATION, 0, L"bye");
		EventUnregister(handle);
	}
} provider;

int main()
{
	const wchar_t *text = L"caf\u00e9 \U0001F600";
	EVENT_DATA_DESCRIPTOR data[2];
	EventDataDescCreate(&data[0], text, static_cast<ULONG>((wcslen(text) + 1) * sizeof(wchar_t)));
	EventDataDescCreate(&data[1], NULL, 0);
	HRESULT result = HRESULT_FROM_WIN32(EventWrite(provider.handle, &Note, ARRAYSIZE(data), data));
	return provider.enabled && SUCCEEDED(result) && FAILED(HRESULT_FROM_WIN32(ERROR_MORE_DATA)) && !IsEqualGUID(Declared, GUID_NULL) ? 0 : 1;
}
