/* The traced program of the library's tests, a twin of test/actor. */
#define _GNU_SOURCE

#include "declared.h" /* from declared.man */

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(holds) ((holds) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #holds), abort()))

enum { MAX_WRITERS = 256 };

extern REGHANDLE actor;

/* Even writers use the self-describing provider, and odd ones the generated one. */
void tick(long writer);
void burst(long writers, long events);
void note(const char *text);
void register_actor(void);
void unregister_actor(void);
/* They do nothing until a verb asks. */
void install_fork_handlers(void);

/* Each of these returns an answer, or NULL if the verb is not its own. */
const char *use_api(const char *verb);
const char *stress(const char *verb, const char *text, long a, long b);
