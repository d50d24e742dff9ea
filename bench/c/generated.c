/* The twin of bench/writer on the header that bench.man compiles to. */
#include "bench.h"

#define REGISTER EventRegisterBench_Manifest
#define SAMPLE_ENABLED EventEnabledSample
#define WRITE_SAMPLE EventWriteSample
#include "twin.h"
