#include "lifetime.h"

#include "callbacks.h"
#include "process.h"
#include "service.h"

#include <stdlib.h>

/* ThreadSanitizer ends a child that starts a thread, if its parent had several. */
extern void __tsan_init(void) __attribute__((weak));

static THREAD_LOCAL bool locked_for_fork;
static bool follows_forks, finalized;

static void before_fork(void)
{
	int error = errno;
	/* A signal handler can fork while its thread is registering. */
	if ((locked_for_fork = !etw_thread.locked && !etw_seats_closed())) {
		etw_lock();
		etw_settle();
	}
	errno = error;
}

static void in_parent(void)
{
	if (locked_for_fork)
		etw_unlock();
}

/* The child joins the sessions at once, as one that waited for its first event might
 * never be asked to write any. With its seats closed, it stays untraced. */
static void in_child(void)
{
	int error = errno;
	etw_close_seats();
	etw_thread.id = 0;
	if (locked_for_fork) {
		etw_reset_routing();
		etw_disown_service();
		if (!etw_thread.seated && !__tsan_init && etw_open_seats())
			etw_restart_service();
		etw_unlock();
	}
	errno = error;
}

/* The allocator installs its own handlers when first used, and ours need it to work. */
static void install_fork_handlers(void)
{
	int error = errno;
	void *volatile first_use = malloc(1);
	free(first_use);
	follows_forks = pthread_atfork(before_fork, in_parent, in_child) == 0;
	errno = error;
}

/* Handlers that are installed later run before ours lock and after they unlock. So the
 * program's may register, or wait for a thread that does. */
__attribute__((constructor(101))) static void follow_forks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, install_fork_handlers);
}

/* exit runs its handlers and then destructors, and dlclose does it the other way round.
 * Only then must the threads go; at exit, events are welcome to the last. */
__attribute__((destructor)) static void finalize(void) { finalized = true; }

static void at_exit_or_unload(void)
{
	if (!finalized || etw_thread.locked)
		return;
	struct etw_visit visit = etw_enter();
	if (visit.live && etw_await_calls()) {
		etw_settle();
		etw_stop_service();
	}
	etw_exit(visit);
}

static void prepare(void)
{
	etw_read_environment();
	follow_forks(); /* another constructor may have come first */
	if (!etw_process.disabled && follows_forks && atexit(at_exit_or_unload) == 0)
		etw_open_seats();
}

struct etw_visit etw_enter(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct etw_visit visit = {.error = errno};
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &visit.cancel_state);
	pthread_once(&once, prepare);
	if ((visit.live = !etw_seats_closed())) {
		etw_lock();
		etw_settle();
	}
	return visit;
}

void etw_exit(struct etw_visit visit)
{
	if (visit.live)
		etw_unlock();
	pthread_setcancelstate(visit.cancel_state, NULL);
	errno = visit.error;
}
