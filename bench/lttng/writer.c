/* The twin of bench/writer on LTTng. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "sample_event.h"

#define REGISTER() (void)0
#define SAMPLE_ENABLED() lttng_ust_tracepoint_enabled(bench, sample)
#define WRITE_SAMPLE(...) lttng_ust_tracepoint(bench, sample, __VA_ARGS__)
#include "../c/twin.h"
