/* The first write of each kind of event, which may be in a signal handler. */
#include "plan.h"

/* Of a description in the catalog. */
enum {
	ENTRY_IDENTITY = 1,
	ENTRY_TRAITS,
	ENTRY_METADATA,
	ENTRY_SID,
	ENTRY_STAGE,
	ENTRY_FORM = 8,
	ENTRY_MANIFEST_TYPE,
	ENTRY_MANIFEST,
};

/* Guards every catalog, and what writers add to plans. */
static struct etw_latch routing;

void etw_reset_routing(void) { routing.state = 0; }

struct named_event {
	const struct etw_event *event;
	struct etw_span name, channel;
};

/* Metadata starts with its size, then tags whose last has no top bit, then the name. */
static struct etw_span name_in(struct etw_span metadata)
{
	size_t at = 2;
	while (at < metadata.size && metadata.data[at++] & 0x80)
		;
	metadata = etw_after(metadata, at);
	return etw_cut(&metadata, 0);
}

static struct named_event name(const struct etw_plan *plan, const struct etw_event *event)
{
	if (event->metadata.size)
		return (struct named_event){.event = event, .name = name_in(event->metadata)};
	for (size_t i = 0; event->form == FORM_EVENT && i < plan->declared.EventCount; i++) {
		const ETW_EVENT *declared = &plan->declared.Events[i];
		if (declared->Descriptor.Id == event->descriptor->Id && declared->Descriptor.Version == event->descriptor->Version)
			return (struct named_event){event, etw_text(declared->Name), etw_text(declared->Channel)};
	}
	return (struct named_event){.event = event};
}

static uint16_t file_manifest(struct etw_catalog *catalog, const char *const *pieces)
{
	struct etw_buffer entry = etw_draft_entry(catalog);
	size_t size = 0;
	for (size_t i = 0; pieces[i]; i++)
		size += strlen(pieces[i]);
	etw_begin_field(&entry, ENTRY_MANIFEST, size);
	for (size_t i = 0; pieces[i]; i++)
		etw_append(&entry, etw_text(pieces[i]));
	return etw_file_entry(catalog, &entry);
}

#define EACH_TAKER(rule, audience, e) \
	for (const struct etw_rule *rule = (audience)->rules; rule < (audience)->rules + (audience)->rule_count; rule++) \
		if (etw_takes(rule, (e)->event->descriptor, (e)->name, (e)->channel))

/* Returns false if the session does not take the event. */
static bool describe(const struct etw_plan *plan, struct etw_audience *audience, const struct named_event *named, uint64_t *tag)
{
	bool taken = false, stack = false, sid = false, staged = false;
	EACH_TAKER(rule, audience, named) {
		taken = true;
		stack |= etw_has(rule->spec, RULE_STACK);
		sid |= etw_has(rule->spec, RULE_SID);
		staged |= etw_get_number(rule->spec, RULE_STAGE) != 0;
	}
	if (!taken)
		return false;

	const struct etw_event *event = named->event;
	struct etw_catalog *catalog = &audience->ring->catalog;
	bool by_manifest = plan->declared.Manifest && event->form == FORM_EVENT && !event->metadata.size;
	if (by_manifest && !audience->manifest)
		audience->manifest = file_manifest(catalog, plan->declared.Manifest);

	struct etw_buffer entry = etw_draft_entry(catalog);
	struct etw_span traits = plan->traits.size ? plan->traits : event->traits;
	etw_begin_field(&entry, ENTRY_IDENTITY, sizeof(GUID) + sizeof(EVENT_DESCRIPTOR));
	etw_append(&entry, etw_span(&plan->declared.Id, sizeof(GUID)));
	etw_append(&entry, etw_span(event->descriptor, sizeof(EVENT_DESCRIPTOR)));
	if (traits.size)
		etw_add(&entry, ENTRY_TRAITS, traits);
	if (event->metadata.size)
		etw_add(&entry, ENTRY_METADATA, event->metadata);
	if (event->form != FORM_EVENT)
		etw_add_number(&entry, ENTRY_FORM, event->form);
	if (by_manifest && audience->manifest)
		etw_add_number(&entry, ENTRY_MANIFEST_TYPE, audience->manifest);
	etw_add_flag(&entry, ENTRY_SID, sid);
	if (staged) {
		EACH_TAKER(rule, audience, named)
			etw_add_number(&entry, ENTRY_STAGE, etw_get_number(rule->spec, RULE_STAGE));
	}
	*tag = (uint64_t)etw_file_entry(catalog, &entry) << TYPE_SHIFT | (stack ? HAS_STACK : 0);
	return true;
}

static void fill(struct etw_route *route, struct etw_plan *plan, const struct etw_event *event)
{
	struct named_event named = name(plan, event);
	*route = (struct etw_route){.descriptor = *event->descriptor, .form = event->form};
	for (size_t i = 0; i < plan->audience_count; i++) {
		uint64_t tag;
		if (describe(plan, &plan->audiences[i], &named, &tag)) {
			route->targets[route->count++] = (struct etw_target){plan->audiences[i].ring, tag};
			route->wants_stack |= (tag & HAS_STACK) != 0;
		}
	}
	route->simple = route->count == 1 && !route->wants_stack;
}

static struct etw_route *add_route(struct etw_plan *plan, const struct etw_event *event, struct etw_route *spare)
{
	struct etw_route *route = etw_plan_allocate(plan, sizeof *route + event->metadata.size);
	fill(route ? route : spare, plan, event);
	if (!route)
		return spare;
	if (event->metadata.size)
		route->metadata = etw_span(memcpy(route + 1, event->metadata.data, event->metadata.size), event->metadata.size);
	struct etw_route *_Atomic *first = &plan->by_hash[etw_hash(event)];
	route->next = *first;
	*first = route;
	return route;
}

struct etw_route *etw_find_route(struct etw_plan *plan, const struct etw_event *event, struct etw_route *spare)
{
	struct etw_route *route = etw_known_route(plan, event);
	if (!route) {
		etw_latch(&routing);
		if (!(route = etw_known_route(plan, event)))
			route = add_route(plan, event, spare);
		etw_unlatch(&routing);
	}
	return route;
}
