/* The constants of evntrace.h that providers use. Sessions are controlled with etw. */
#ifndef ETW_EVNTRACE_H
#define ETW_EVNTRACE_H

#include <evntprov.h>

#define TRACE_LEVEL_NONE 0
#define TRACE_LEVEL_CRITICAL 1
#define TRACE_LEVEL_FATAL 1
#define TRACE_LEVEL_ERROR 2
#define TRACE_LEVEL_WARNING 3
#define TRACE_LEVEL_INFORMATION 4
#define TRACE_LEVEL_VERBOSE 5

#define EVENT_TRACE_TYPE_INFO 0
#define EVENT_TRACE_TYPE_START 1
#define EVENT_TRACE_TYPE_END 2
#define EVENT_TRACE_TYPE_STOP 2
#define EVENT_TRACE_TYPE_DC_START 3
#define EVENT_TRACE_TYPE_DC_END 4

#endif
