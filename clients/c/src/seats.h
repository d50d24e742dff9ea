/* A writer holds a seat while it writes. Seat n is the right to lane n of every ring,
 * and keeps the plans and rings that its holder can see from being freed.
 *
 * A thread goes back to the seat that it last had, and moves on if that is taken, so
 * busy threads settle on one each, and one that ends has nothing to give back. When
 * all are taken there is the last seat, under a latch. Its holder cannot be
 * interrupted, so even a signal handler can wait for it. */
#ifndef ETW_SEATS_H
#define ETW_SEATS_H

#include "system.h"

#include <evntprov.h>

/* glibc's other models may call malloc at first use, and only glibc lets a loaded library have this one. */
#ifdef __GLIBC__
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define THREAD_LOCAL _Thread_local
#endif

INTERNAL THREAD_LOCAL struct etw_thread {
	GUID activity;
	uint32_t id; /* 0 until it first writes */
	uint32_t seat;
	volatile sig_atomic_t seated, locked; /* what a handler that forks has interrupted */
} etw_thread;

/* turn is odd while the seat is free, and rises as it is taken and left. The kernel
 * zeroes it in a child, which so cannot write until it has rings of its own. */
struct etw_seat {
	_Alignas(2 * CACHE_LINE) _Atomic uint64_t turn;
};

INTERNAL struct etw_seat *etw_seats;
INTERNAL uint32_t etw_last_seat;

struct etw_ticket {
	uint32_t seat;
	uint64_t turn; /* 0 if there is no seat */
};

ALWAYS_INLINE struct etw_ticket etw_try_seat(uint32_t seat)
{
	etw_thread.seated++;
	uint64_t turn = PEEK(&etw_seats[seat].turn);
	if (LIKELY(turn & 1 && atomic_compare_exchange_strong(&etw_seats[seat].turn, &turn, turn + 1)))
		return (struct etw_ticket){seat, turn + 1};
	etw_thread.seated--;
	return (struct etw_ticket){0};
}

/* Gives back a seat from etw_try_seat. */
ALWAYS_INLINE void etw_free_seat(struct etw_ticket ticket)
{
	PUBLISH(&etw_seats[ticket.seat].turn, ticket.turn + 1);
	etw_thread.seated--;
}

/* Fails only while the seats are closed. */
INTERNAL struct etw_ticket etw_take_seat(void);
INTERNAL void etw_leave_seat(struct etw_ticket ticket);

/* The rest is not for writers. Opening and closing need there to be none. */
INTERNAL bool etw_open_seats(void);
INTERNAL void etw_close_seats(void);
INTERNAL bool etw_seats_closed(void);

/* Starts a thing that a writer may still be using. */
struct etw_retired {
	struct etw_retired *next;
	void (*destroy)(struct etw_retired *);
};

/* These need the registry's lock. etw_reclaim waits for present writers to leave, and
 * destroys what was retired. If one stays for a second, that is left to a later call. */
INTERNAL void etw_retire(struct etw_retired *thing);
INTERNAL void etw_reclaim(void);

#endif
