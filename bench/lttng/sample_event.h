/* The benchmark's event as an LTTng-UST tracepoint. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "sample_event.h"

#if !defined(BENCH_SAMPLE_EVENT_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_SAMPLE_EVENT_H

#include <lttng/tracepoint.h>
#include <stdint.h>

LTTNG_UST_TRACEPOINT_EVENT(bench, sample,
	LTTNG_UST_TP_ARGS(int32_t, counter, int64_t, value, const char *, text),
	LTTNG_UST_TP_FIELDS(
		lttng_ust_field_integer(int32_t, Counter, counter)
		lttng_ust_field_integer(int64_t, Value, value)
		lttng_ust_field_string(Text, text)))

#endif

#include <lttng/tracepoint-event.h>
