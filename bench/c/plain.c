/* The twin of bench/writer on EventWrite, as code for Windows calls it. */
#include "bench.h"

static REGHANDLE handle;

static void write_sample(int32_t counter, int64_t value, const char *text)
{
	EVENT_DATA_DESCRIPTOR data[3];
	EventDataDescCreate(&data[0], &counter, sizeof counter);
	EventDataDescCreate(&data[1], &value, sizeof value);
	EventDataDescCreate(&data[2], text, (ULONG)strlen(text) + 1);
	EventWrite(handle, &Sample, 3, data);
}

#define REGISTER() EventRegister(&Bench_Manifest_PROVIDER, NULL, NULL, &handle)
#define SAMPLE_ENABLED() EventEnabled(handle, &Sample)
#define WRITE_SAMPLE write_sample
#include "twin.h"
