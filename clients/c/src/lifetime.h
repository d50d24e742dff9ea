/* What happens to the library as the process starts, forks and unloads it. */
#ifndef ETW_LIFETIME_H
#define ETW_LIFETIME_H

#include "system.h"

/* What a call must leave as it found it. */
struct etw_visit {
	int error, cancel_state;
	bool live; /* otherwise nothing can be traced, and the lock is not held */
};

/* Takes the registry's lock, unless the library is inert in this process. */
INTERNAL struct etw_visit etw_enter(void);
INTERNAL void etw_exit(struct etw_visit visit);

#endif
