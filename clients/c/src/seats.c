#include "seats.h"

#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

enum { MAX_SEATS = 256 };

THREAD_LOCAL struct etw_thread etw_thread;
struct etw_seat *etw_seats;
uint32_t etw_last_seat;

static struct etw_latch last_seat_latch;
static struct etw_retired *retired;

struct etw_ticket etw_take_seat(void)
{
	if (etw_seats_closed())
		return (struct etw_ticket){0};
	if (!etw_thread.id)
		etw_thread.id = (uint32_t)SYSCALL(gettid);
	struct etw_ticket ticket = etw_try_seat(etw_thread.seat);
	for (uint32_t seat = 0; !ticket.turn && seat < etw_last_seat; seat++)
		ticket = etw_try_seat(seat);
	if (ticket.turn) {
		etw_thread.seat = ticket.seat;
		return ticket;
	}
	etw_latch(&last_seat_latch);
	if (!(ticket = etw_try_seat(etw_last_seat)).turn)
		etw_unlatch(&last_seat_latch);
	return ticket;
}

void etw_leave_seat(struct etw_ticket ticket)
{
	etw_free_seat(ticket);
	if (ticket.seat == etw_last_seat)
		etw_unlatch(&last_seat_latch);
}

bool etw_open_seats(void)
{
	if (!etw_seats) {
		size_t size = MAX_SEATS * sizeof *etw_seats;
		if (!(etw_seats = etw_map(size)))
			return false;
		madvise(etw_seats, size, MADV_WIPEONFORK);
		/* Beyond one for each processor, they are for threads that were preempted while writing. */
		long processors = sysconf(_SC_NPROCESSORS_ONLN);
		etw_last_seat = (uint32_t)LEAST(2 * MOST(processors, 1) + 12, MAX_SEATS - 1);
	}
	for (uint32_t seat = 0; seat <= etw_last_seat; seat++)
		etw_seats[seat].turn = 1;
	return true;
}

void etw_close_seats(void)
{
	last_seat_latch.state = 0;
	for (uint32_t seat = 0; etw_seats && seat <= etw_last_seat; seat++)
		etw_seats[seat].turn = 0;
}

bool etw_seats_closed(void) { return !etw_seats || PEEK(&etw_seats[etw_last_seat].turn) == 0; }

void etw_retire(struct etw_retired *thing)
{
	thing->next = retired;
	retired = thing;
}

/* A holder may never leave: its signal handler can longjmp, and a debugger can stop it. */
static bool await_holder(uint32_t seat)
{
	static struct etw_ticket given_up;
	uint64_t turn = etw_seats[seat].turn;
	if (turn & 1 || turn == 0)
		return true;
	if (given_up.seat == seat && given_up.turn == turn)
		return false;
	for (int64_t deadline = etw_now() + SECOND; etw_seats[seat].turn == turn;) {
		if (etw_now() > deadline) {
			given_up = (struct etw_ticket){seat, turn};
			return false;
		}
		SYSCALL(nanosleep, &(struct timespec){.tv_nsec = MILLISECOND / 20});
	}
	return true;
}

void etw_reclaim(void)
{
	for (uint32_t seat = 0; retired && seat <= etw_last_seat; seat++)
		if (!await_holder(seat))
			return;
	while (retired) {
		struct etw_retired *thing = retired;
		retired = thing->next;
		thing->destroy(thing);
	}
}
