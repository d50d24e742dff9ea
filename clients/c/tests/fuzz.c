/* Applies what sessions send, as the library does. Each input on standard input has a
 * 32-bit size. The answer is a line with its kind and, for each rule, what it makes
 * of one provider and event, which the test holds against Go's own selection. */
#include "../src/selection.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const ETW_KEYWORD keywords[] = {{"RedKeyword", 1}, {"ut:Green", 2}};
static const ETW_PROVIDER provider = {.Id = {1, 2, 3, {4, 5, 6, 7, 8, 9, 10, 11}}, .Keywords = keywords, .KeywordCount = 2};
static const EVENT_DESCRIPTOR event = {.Id = 7, .Channel = 16, .Level = 4, .Keyword = 3};

static void apply(struct etw_span message)
{
	struct etw_span fields;
	enum etw_kind kind = etw_open_message(message, &fields);
	printf("%d", kind);
	struct etw_span config = kind == KIND_ENABLE ? etw_get(fields, MESSAGE_CONFIG) : etw_span(NULL, 0);
	EACH_FIELD(spec, config, CONFIG_RULE) {
		struct etw_rule rule = etw_resolve(spec.value, &provider);
		printf(" %d%d%d:%d:%" PRIx64, etw_names(spec.value, &provider.Id, etw_text("Test-Fuzz")),
			etw_passes_for(spec.value, etw_text("/bin/Fuzz"), fields), etw_takes(&rule, &event, etw_text("Tick"), etw_text("Fuzz/Debug")),
			rule.threshold.level, rule.threshold.any);
	}
	puts("");
}

int main(void)
{
	for (uint32_t size; fread(&size, sizeof size, 1, stdin) == 1; fflush(stdout)) {
		uint8_t *message = malloc(size);
		apply(etw_span(message, fread(message, 1, size, stdin)));
		free(message);
	}
	return 0;
}
