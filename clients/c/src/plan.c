#include "plan.h"

#include <sys/mman.h>

enum { ALIGNMENT = 16, ROOM_FOR_ROUTES = 4 << 20 };

static void destroy(struct etw_retired *retired) { munmap(retired, ((struct etw_plan *)retired)->size); }

void *etw_plan_allocate(struct etw_plan *plan, size_t size)
{
	size_t start = (plan->used + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	if (start + size > plan->size)
		return NULL;
	plan->used = start + size;
	return (uint8_t *)plan + start;
}

static struct etw_span keep(struct etw_plan *plan, struct etw_span bytes)
{
	return bytes.size ? etw_span(memcpy(etw_plan_allocate(plan, bytes.size), bytes.data, bytes.size), bytes.size) : bytes;
}

static size_t count_rules(struct etw_span rules)
{
	size_t count = 0;
	EACH_FIELD(rule, rules, CONFIG_RULE)
		count++;
	return count;
}

struct etw_plan *etw_make_plan(REGHANDLE handle, const ETW_PROVIDER *declared, struct etw_span traits,
	const struct etw_demand *demands, size_t count)
{
	size_t index_size = declared->EventCount * sizeof(struct etw_route *);
	size_t size = sizeof(struct etw_plan) + index_size + traits.size + ROOM_FOR_ROUTES;
	for (size_t i = 0; i < count; i++)
		size += demands[i].rules.size + count_rules(demands[i].rules) * sizeof(struct etw_rule);
	struct etw_plan *plan = etw_map(size);
	if (!plan)
		return NULL;
	madvise(plan, size, MADV_NOHUGEPAGE); /* most of it is never used */
	plan->retired.destroy = destroy;
	plan->size = size;
	plan->used = sizeof *plan;
	plan->handle = handle;
	plan->declared = *declared;
	plan->by_index = etw_plan_allocate(plan, index_size);
	plan->traits = keep(plan, traits);
	for (; plan->audience_count < count; plan->audience_count++, demands++) {
		struct etw_audience *audience = &plan->audiences[plan->audience_count];
		audience->ring = demands->ring;
		audience->rules = etw_plan_allocate(plan, count_rules(demands->rules) * sizeof(struct etw_rule));
		EACH_FIELD(rule, keep(plan, demands->rules), CONFIG_RULE)
			audience->rules[audience->rule_count++] = etw_resolve(rule.value, declared);
	}
	return plan;
}

#define EACH_RULE(rule, plan) \
	for (const struct etw_audience *a = (plan)->audiences; a < (plan)->audiences + (plan)->audience_count; a++) \
		for (const struct etw_rule *rule = a->rules; rule < a->rules + a->rule_count; rule++)

bool etw_plan_takes(const struct etw_plan *plan, const ETW_EVENT *event)
{
	EACH_RULE(rule, plan)
		if (etw_takes(rule, &event->Descriptor, etw_text(event->Name), etw_text(event->Channel)))
			return true;
	return false;
}

bool etw_plan_may_take(const struct etw_plan *plan, const EVENT_DESCRIPTOR *event)
{
	EACH_RULE(rule, plan)
		if (etw_may_take(rule, event))
			return true;
	return false;
}

bool etw_plan_admits(const struct etw_plan *plan, uint8_t level, uint64_t keywords)
{
	EACH_RULE(rule, plan)
		if (etw_admits(rule->threshold, level, keywords))
			return true;
	return false;
}
