/* The actor's verbs for what programs do to a library: fork, signals, and the like. */
#include "actor.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANDLER = 100, CHILD = 200 }; /* writers */

static void await_child(pid_t child)
{
	int status;
	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void *spin(void *argument)
{
	_Atomic long long *counter = argument;
	for (long writer = (uintptr_t)counter & 64 ? 1 : 0;; ++*counter)
		tick(writer);
	return NULL;
}

/* Counts the writes that have returned in a file. */
static void spin_in(const char *path)
{
	pthread_t thread;
	char *counters = mmap(NULL, 128, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
	CHECK(counters != MAP_FAILED && pthread_create(&thread, NULL, spin, counters + 64) == 0);
	puts("spinning");
	spin(counters);
}

static void *burst_of_two(void *events)
{
	burst(2, *(long *)events);
	return NULL;
}

static void fork_while_writing(long children, long events)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, burst_of_two, &events) == 0);
	for (long i = 0; i < children; i++) {
		pid_t child = fork();
		for (long j = 0; child == 0 && j < 2 * events; j++)
			tick(CHILD + j % 2);
		if (child == 0)
			_exit(0);
		await_child(child);
	}
	pthread_join(thread, NULL);
}

static bool registers_around_fork;

static void leave_before_fork(void)
{
	if (registers_around_fork)
		unregister_actor();
}

static void return_after_fork(void)
{
	if (registers_around_fork)
		register_actor();
}

void install_fork_handlers(void) { CHECK(pthread_atfork(leave_before_fork, return_after_fork, return_after_fork) == 0); }

static void fork_with_handlers(void)
{
	registers_around_fork = true;
	alarm(60); /* ends a deadlock */
	pid_t child = fork();
	if (child == 0) {
		note("child");
		_exit(0);
	}
	alarm(0);
	await_child(child);
	note("parent");
}

/* Which runs no fork handlers. */
static void clone_and_write(void)
{
	pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	for (int i = 0; child == 0 && i < 1000; i++)
		tick(CHILD + i % 2);
	if (child == 0)
		_exit(0);
	await_child(child);
}

static _Thread_local long handlers_writer;
static atomic_long handled, running;
static volatile sig_atomic_t is_child;

static void write_in_handler(int signal)
{
	(void)signal;
	errno = EDOM;
	tick(handlers_writer);
	CHECK(errno == EDOM);
	handled++;
}

static void *write_under_signals(void *argument)
{
	const long *job = argument;
	sigset_t none;
	sigemptyset(&none);
	handlers_writer = HANDLER + job[0];
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	for (long i = 0; i < job[1] || handled < 1000; i++, running++)
		tick(job[0]);
	return NULL;
}

/* Answers with the number of events. */
static const char *interrupt_writers(long writers, long events)
{
	static char answer[32];
	pthread_t threads[HANDLER];
	long jobs[HANDLER][2];
	sigset_t alarm;
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarm, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = write_in_handler}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
	for (long i = 0; i < writers; i++) {
		jobs[i][0] = i;
		jobs[i][1] = events;
		CHECK(pthread_create(&threads[i], NULL, write_under_signals, jobs[i]) == 0);
	}
	for (long i = 0; i < writers; i++)
		pthread_join(threads[i], NULL);
	sprintf(answer, "%ld", running + handled);
	return answer;
}

static void fork_in_handler(int signal)
{
	(void)signal;
	pid_t child = fork();
	if (child == 0)
		is_child = true;
	else
		await_child(child);
	if (!is_child && ++handled < 30)
		setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 200}}, NULL);
}

/* Each child goes on with the write that was interrupted, and ends. */
static const char *fork_amid_writes(void)
{
	static char answer[32];
	long count = 0;
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_in_handler}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 200}}, NULL);
	for (; handled < 30 && !is_child; count++)
		tick(1);
	if (is_child)
		_exit(0);
	sprintf(answer, "%ld", count);
	return answer;
}

/* As a daemon does, which then expects the lowest numbers. */
static void close_all(void)
{
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	for (int fd = 3; fd < 20; fd++)
		CHECK(open("reused", O_WRONLY | O_CREAT | O_APPEND, 0600) == fd);
}

/* A thread of the library's that did not block it would die of it, with the process. */
static void take_own_signal(void)
{
	sigset_t wanted;
	int signal;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &wanted, NULL);
	CHECK(kill(getpid(), SIGUSR1) == 0 && sigwait(&wanted, &signal) == 0);
}

static void load_and_unload(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	CHECK(plugin && dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

static void *churn(void *count)
{
	for (long i = 0; i < *(long *)count; i++) {
		REGHANDLE handle;
		CHECK(EventRegister(&DECLARED, NULL, NULL, &handle) == ERROR_SUCCESS);
		CHECK(EventWriteString(handle, 0, 0, u"once") == ERROR_SUCCESS && EventUnregister(handle) == ERROR_SUCCESS);
	}
	return NULL;
}

const char *stress(const char *verb, const char *text, long a, long b)
{
	pthread_t thread;
	if (!strcmp(verb, "spin")) { /* FILE */
		spin_in(text);
	} else if (!strcmp(verb, "fork")) { /* CHILDREN EVENTS */
		fork_while_writing(a, b);
	} else if (!strcmp(verb, "atfork")) {
		fork_with_handlers();
	} else if (!strcmp(verb, "daemon")) {
		if (fork() != 0)
			_exit(0);
	} else if (!strcmp(verb, "clone")) {
		clone_and_write();
	} else if (!strcmp(verb, "exec")) { /* LINE */
		CHECK(execl("/proc/self/exe", "actor", text, (char *)NULL) == 0);
	} else if (!strcmp(verb, "signals")) { /* WRITERS EVENTS */
		return interrupt_writers(a, b);
	} else if (!strcmp(verb, "forksignals")) {
		return fork_amid_writes();
	} else if (!strcmp(verb, "closeall")) {
		close_all();
	} else if (!strcmp(verb, "sigwait")) {
		take_own_signal();
	} else if (!strcmp(verb, "plugin")) { /* FILE */
		load_and_unload(text);
	} else if (!strcmp(verb, "churn")) { /* COUNT, on each of two threads */
		CHECK(pthread_create(&thread, NULL, churn, &a) == 0 && !churn(&a) && pthread_join(thread, NULL) == 0);
	} else if (!strcmp(verb, "pthread_exit")) {
		pthread_exit(NULL);
	} else {
		return NULL;
	}
	return "ok";
}
