/* The registry's lock, and the library's threads. */
#include "registry.h"

#include <limits.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* Unlike a pthread condition, this needs no mending after fork. */
static _Atomic uint32_t changes;

void etw_lock(void)
{
	etw_thread.locked++;
	pthread_mutex_lock(&mutex);
}

void etw_unlock(void)
{
	pthread_mutex_unlock(&mutex);
	etw_thread.locked--;
}

void etw_wait(int64_t limit)
{
	uint32_t seen = changes;
	pthread_mutex_unlock(&mutex);
	etw_sleep_while(&changes, seen, limit);
	pthread_mutex_lock(&mutex);
}

void etw_notify(void)
{
	changes++;
	etw_wake(&changes, INT_MAX);
}

bool etw_spawn(pthread_t *thread, void *(*run)(void *))
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	bool started = pthread_create(thread, NULL, run, NULL) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return started;
}
