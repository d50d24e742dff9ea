/* The twin of bench/writer in C: same arguments, same payload, same output. The file
 * that includes it defines REGISTER, SAMPLE_ENABLED and WRITE_SAMPLE. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { TEXTS = 1000, TEXT_LENGTH = 16, MAX_THREADS = 64 };

static char texts[TEXTS][TEXT_LENGTH + 1];
static long events;
static int idle;

struct worker {
	pthread_t thread;
	uint64_t seed;
	int64_t cpu;
};

static uint64_t next(uint64_t x)
{
	x ^= x << 13;
	x ^= x >> 7;
	return x ^ x << 17;
}

static int64_t now(clockid_t clock)
{
	struct timespec t;
	clock_gettime(clock, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* A loop of one cycle takes two if it straddles a cache line. */
__attribute__((noinline, aligned(64), optimize("align-loops=32", "align-jumps=32"))) static void write_idly(long n)
{
	for (long i = 0; i < n; i++)
		WRITE_SAMPLE((int32_t)i, i, texts[0]);
}

static void *work(void *argument)
{
	struct worker *w = argument;
	const long n = events;
	uint64_t x = w->seed;
	int64_t start = now(CLOCK_THREAD_CPUTIME_ID);
	if (idle) {
		write_idly(n);
	} else {
		for (long i = 0; i < n; i++) {
			x = next(x);
			WRITE_SAMPLE((int32_t)i, (int64_t)x, texts[(x >> 32) * TEXTS >> 32]);
		}
	}
	w->cpu = now(CLOCK_THREAD_CPUTIME_ID) - start;
	return NULL;
}

int main(int argc, char **argv)
{
	static struct worker workers[MAX_THREADS];
	int threads = argc == 4 ? atoi(argv[2]) : 0;
	if (threads < 1 || threads > MAX_THREADS) {
		fputs("usage: writer disabled|enabled THREADS EVENTS\n", stderr);
		return 2;
	}
	REGISTER();
	idle = strcmp(argv[1], "disabled") == 0;
	events = atol(argv[3]);
	if (!idle != !!SAMPLE_ENABLED()) {
		fprintf(stderr, "the event is not %s\n", argv[1]);
		return 1;
	}

	uint64_t x = 1;
	for (int i = 0; i < TEXTS; i++)
		for (int j = 0; j < TEXT_LENGTH; j++)
			texts[i][j] = (char)('a' + (x = next(x)) % 26);

	int64_t cpu = 0;
	for (int i = 0; i < threads; i++) {
		workers[i].seed = 0x9e3779b97f4a7c15ULL * (uint64_t)(i + 1);
		pthread_create(&workers[i].thread, NULL, work, &workers[i]);
	}
	for (int i = 0; i < threads; i++) {
		pthread_join(workers[i].thread, NULL);
		cpu += workers[i].cpu;
	}
	printf("{\"cpu_ns\":%lld}\n", (long long)cpu);
	return 0;
}
