/* A library with a copy of ours inside, which is unloaded without unregistering. */
#include "declared.h"

__attribute__((constructor)) static void load(void)
{
	EventRegisterTest_Declared();
	EventWriteNote(u"plugin");
}
