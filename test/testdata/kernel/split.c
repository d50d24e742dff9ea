/* Spends three quarters of its time in heavy, and the rest in light. */

static unsigned long churned;

__attribute__((always_inline)) static inline void churn(long steps)
{
	unsigned long x = 0;
	for (long i = 0; i < steps; i++) {
		x = x * x + i;
		__asm__ volatile("" : "+r"(x));
	}
	churned += x;
}

__attribute__((noinline)) void heavy(void) { churn(3L << 22); }

__attribute__((noinline)) void light(void) { churn(1L << 22); }

int main(void)
{
	for (int round = 0; round < 20; round++) {
		heavy();
		light();
	}
	return 0;
}
