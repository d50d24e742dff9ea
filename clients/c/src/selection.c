#include "selection.h"

static uint8_t lower(uint8_t c) { return c >= 'A' && c <= 'Z' ? (uint8_t)(c - 'A' + 'a') : c; }

static bool same_folded(struct etw_span a, struct etw_span b)
{
	size_t i = 0;
	while (a.size == b.size && i < a.size && lower(a.data[i]) == lower(b.data[i]))
		i++;
	return a.size == b.size && i == a.size;
}

/* Ignores case; * stands for any text. */
static bool fits(struct etw_span pattern, struct etw_span text)
{
	size_t p = 0, t = 0, after_star = 0, star_took = 0;
	while (t < text.size) {
		if (p < pattern.size && pattern.data[p] == '*') {
			after_star = ++p;
			star_took = t;
		} else if (p < pattern.size && lower(pattern.data[p]) == lower(text.data[t])) {
			p++;
			t++;
		} else if (after_star) {
			p = after_star;
			t = ++star_took;
		} else {
			return false;
		}
	}
	while (p < pattern.size && pattern.data[p] == '*')
		p++;
	return p == pattern.size;
}

static bool any_fits(struct etw_span spec, uint8_t tag, struct etw_span text)
{
	EACH_FIELD(pattern, spec, tag)
		if (fits(pattern.value, text))
			return true;
	return false;
}

static bool lists(struct etw_span fields, uint8_t tag, uint64_t number)
{
	EACH_FIELD(item, fields, tag)
		if (etw_number(item.value) == number)
			return true;
	return false;
}

static struct etw_span after_last(struct etw_span text, char separator)
{
	for (size_t i = text.size; i > 0; i--)
		if (text.data[i - 1] == separator)
			return etw_after(text, i);
	return text;
}

static bool parse_number(struct etw_span digits, unsigned base, uint64_t *number)
{
	*number = 0;
	for (size_t i = 0; i < digits.size; i++) {
		const char *all = "0123456789abcdef", *digit = memchr(all, lower(digits.data[i]), base);
		if (!digit || __builtin_mul_overflow(*number, base, number) || __builtin_add_overflow(*number, digit - all, number))
			return false;
	}
	return digits.size > 0;
}

static bool parse_guid(struct etw_span text, GUID *id)
{
	static const size_t lengths[] = {8, 4, 4, 4, 12};
	uint64_t groups[5];
	if (text.size == 38 && text.data[0] == '{' && text.data[37] == '}')
		text = etw_span(text.data + 1, 36);
	if (text.size != 36)
		return false;
	for (size_t i = 0; i < 5; i++) {
		struct etw_span group = etw_cut(&text, '-');
		if (group.size != lengths[i] || !parse_number(group, 16, &groups[i]))
			return false;
	}
	uint64_t tail = __builtin_bswap64(groups[3] << 48 | groups[4]);
	*id = (GUID){(ULONG)groups[0], (USHORT)groups[1], (USHORT)groups[2], {0}};
	memcpy(id->Data4, &tail, sizeof tail);
	return true;
}

bool etw_names(struct etw_span spec, const GUID *id, struct etw_span name)
{
	struct etw_span pattern = etw_get(spec, RULE_PROVIDER);
	GUID wanted;
	if (etw_same(etw_get(spec, RULE_GUID), etw_span(id, sizeof *id)))
		return true;
	return parse_guid(pattern, &wanted) ? memcmp(&wanted, id, sizeof wanted) == 0 : fits(pattern, name);
}

bool etw_descends(struct etw_span lineage, struct etw_span fields, uint8_t tag)
{
	EACH_FIELD(ancestor, lineage, MESSAGE_LINEAGE)
		if (lists(fields, tag, etw_number(ancestor.value)))
			return true;
	return false;
}

bool etw_passes_for(struct etw_span spec, struct etw_span executable, struct etw_span lineage)
{
	bool runs = !etw_has(spec, RULE_EXECUTABLE) || any_fits(spec, RULE_EXECUTABLE, executable) ||
		any_fits(spec, RULE_EXECUTABLE, after_last(executable, '/'));
	return runs && (!etw_has(spec, RULE_PID) || etw_descends(lineage, spec, RULE_PID));
}

static struct etw_span bare_keyword(struct etw_span name)
{
	struct etw_span suffix = etw_text("keyword");
	name = after_last(name, ':');
	if (name.size >= suffix.size && same_folded(etw_after(name, name.size - suffix.size), suffix))
		name.size -= suffix.size;
	return name;
}

bool etw_find_keyword(const ETW_PROVIDER *declared, struct etw_span name, uint64_t *mask)
{
	bool found = false;
	uint64_t hex;
	for (size_t i = 0; i < declared->KeywordCount; i++) {
		if (same_folded(bare_keyword(etw_text(declared->Keywords[i].Name)), bare_keyword(name))) {
			*mask |= declared->Keywords[i].Mask;
			found = true;
		}
	}
	if (found || !parse_number(name, 16, &hex))
		return found;
	*mask |= hex;
	return true;
}

struct etw_rule etw_resolve(struct etw_span spec, const ETW_PROVIDER *declared)
{
	struct etw_threshold t = {
		.any = etw_get_number(spec, RULE_KEYWORDS),
		.all = etw_get_number(spec, RULE_MATCH_ALL),
		.level = (uint8_t)etw_get_number(spec, RULE_LEVEL),
	};
	bool all_known = true;
	EACH_FIELD(name, spec, RULE_KEYWORD_NAME)
		all_known &= etw_find_keyword(declared, name.value, &t.any);
	if (t.level == 0)
		t.level = EVENT_MAX_LEVEL;
	if (t.any == 0 && all_known)
		t.any = UINT64_MAX;
	return (struct etw_rule){spec, t, etw_has(spec, RULE_ID), etw_has(spec, RULE_EVENT), etw_has(spec, RULE_CHANNEL)};
}

static bool in_channel(struct etw_span spec, uint8_t number, struct etw_span name)
{
	uint64_t wanted;
	size_t last_part = name.size; /* "Debug" also means "Acme-Shop/Debug" */
	while (last_part > 0 && name.data[last_part - 1] != '/')
		last_part--;
	EACH_FIELD(pattern, spec, RULE_CHANNEL)
		if (fits(pattern.value, name) || (last_part && fits(pattern.value, etw_after(name, last_part))) ||
			(parse_number(pattern.value, 10, &wanted) && wanted == number))
			return true;
	return false;
}

bool etw_takes(const struct etw_rule *rule, const EVENT_DESCRIPTOR *event, struct etw_span name, struct etw_span channel)
{
	if (!etw_admits(rule->threshold, event->Level, event->Keyword) ||
		(rule->by_channel && !in_channel(rule->spec, event->Channel, channel)))
		return false;
	return !(rule->by_id || rule->by_name) || lists(rule->spec, RULE_ID, event->Id) || any_fits(rule->spec, RULE_EVENT, name);
}

bool etw_may_take(const struct etw_rule *rule, const EVENT_DESCRIPTOR *event)
{
	return etw_admits(rule->threshold, event->Level, event->Keyword) &&
		(!rule->by_id || rule->by_name || lists(rule->spec, RULE_ID, event->Id));
}
