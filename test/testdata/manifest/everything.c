/* Built twice, as C and with SECOND as C++: the two halves share one registration. */
#include "everything.h"

#ifdef SECOND
extern "C" void write_shapes(void)
{
	const short three[] = {1, -2, 3};
	const ULONGLONG sizes[] = {10, 20};
	const BOOL flags[] = {FALSE, TRUE};
	const int points[] = {1, 2, 3, 4}, last = 42;
	const char tins[] = {'r', 'e', 'd', 0, 1, 9, 0, 0};

	EventWriteLengths("pot", L"ab🍵", 3, u"🍵!", 3, "\1\0\xff", "\xca\xfe", 3, "cup", 3, L"mug", 2, "\7\10");
	EventWriteLists(three, 2, sizes, flags, 8, u"one\0two", 2 * sizeof *points, points, sizeof tins, tins, sizeof last, &last);
}
#else
void write_shapes(void);

int main(void)
{
	const unsigned char v6[16] = {0xfd, [15] = 1}, peer[16] = {2, 0, 0, 80, 10, 0, 0, 2};
	const ULONGLONG ticks = 134120790001234567;
	const FILETIME file = {(DWORD)ticks, (DWORD)(ticks >> 32)};
	const SYSTEMTIME system = {2026, 1, 1, 5, 9, 30, 0, 123};
	const SID user = {1, 1, {{0, 0, 0, 0, 0, 5}}, {18}};

	EventWriteNothing(); /* too early */
	EventRegisterTest_Everything();
	EventWriteNumbers(-128, 255, -32768, 65535, -2147483647, 4294967295u, -9223372036854775807, 18446744073709551615u, 1.5f, -2.25, TRUE, &TEST_EVERYTHING);
	EventWriteMeanings((void *)0x7f0012345678, 0xabc, 0xdef00000000, 1, -0x7ff8fffb, 0xbb01, 0x0100000a, v6, sizeof peer, peer,
		&file, &system, &user, LEAF_BLACK, EXTRA_MILK | EXTRA_LEMON);
	EventWriteTexts("a kettle of thé", L"thé 🍵", 12);
	write_shapes();
	if (EventEnabledNothing())
		EventWriteNothing();
	EventUnregisterTest_Everything();
	EventWriteNothing(); /* too late */
	return Numbers.Keyword != KEYWORD_PLAIN;
}
#endif
