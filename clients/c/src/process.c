#include "process.h"

#include "files.h"
#include "protocol.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct etw_process etw_process;

static const char *variable(const char *name, const char *otherwise)
{
	const char *value = secure_getenv(name);
	return value && *value ? value : otherwise;
}

void etw_read_environment(void)
{
	struct etw_process *p = &etw_process;
	char working[PATH_MAX] = "";
	const char *dir = variable("ETW_RUNTIME_DIR", DEFAULT_RUNTIME_DIR);
	bool relative = dir[0] != '/' && getcwd(working, sizeof working);
	int length = snprintf(p->runtime_dir, sizeof p->runtime_dir, "%s%s%s", working, relative ? "/" : "", dir);
	p->disabled = strcmp(variable("ETW_DISABLE", "0"), "0") != 0 || length >= (int)sizeof p->runtime_dir;
	snprintf(p->inherited, sizeof p->inherited, "%s", variable("ETW_SESSIONS", ""));
}

void etw_identify_process(void)
{
	struct etw_process *p = &etw_process;
	char link[sizeof p->pid_namespace] = "";
	p->pid_namespace[0] = 0;
	if (readlink("/proc/self/ns/pid", link, sizeof link - 1) > 0)
		sscanf(link, "pid:[%31[0-9]", p->pid_namespace);

	/* A child keeps its parent's, which still has its name if the file was replaced. */
	if (!p->executable[0] && readlink("/proc/self/exe", p->executable, sizeof p->executable - 1) < 0)
		p->executable[0] = 0;
}

bool etw_inherited(struct etw_span session_id)
{
	for (struct etw_span rest = etw_text(etw_process.inherited); rest.size > 0;)
		if (etw_same(etw_cut(&rest, ','), session_id))
			return true;
	return false;
}

static int parent_of(int pid)
{
	char path[32];
	int parent = 0;
	snprintf(path, sizeof path, "/proc/%d/stat", pid);
	struct etw_buffer stat = etw_read_file(path, 512);
	const char *after_name = stat.size ? strrchr((char *)stat.data, ')') : NULL;
	if (after_name)
		sscanf(after_name, ") %*c %d", &parent);
	etw_discard(&stat);
	return parent;
}

void etw_add_lineage(struct etw_buffer *fields)
{
	enum { MOST_ANCESTORS = 1024 };
	etw_add_number(fields, MESSAGE_LINEAGE, (uint64_t)getpid());
	for (int pid = getppid(), count = 0; pid > 0 && count < MOST_ANCESTORS; pid = parent_of(pid), count++)
		etw_add_number(fields, MESSAGE_LINEAGE, (uint64_t)pid);
}

int64_t etw_clock_offset(void)
{
	int64_t seconds = 0, nanoseconds = 0;
	struct etw_buffer offsets = etw_read_file("/proc/self/timens_offsets", 512);
	if (offsets.size)
		sscanf((char *)offsets.data, "monotonic %" SCNd64 " %" SCNd64, &seconds, &nanoseconds);
	etw_discard(&offsets);
	return seconds * SECOND + nanoseconds;
}

void etw_add_mappings(struct etw_buffer *message)
{
	enum { MOST_READ = 16 << 20, MOST_SENT = 64 << 10 };
	struct etw_buffer maps = etw_read_file("/proc/self/maps", MOST_READ), kept = {0};
	for (struct etw_span rest = etw_contents(&maps); rest.size > 0;) {
		struct etw_span line = etw_cut(&rest, '\n'), permissions = line;
		etw_cut(&permissions, ' ');
		if (permissions.size > 2 && permissions.data[2] == 'x' && kept.size + line.size < MOST_SENT) {
			etw_append(&kept, line);
			etw_append(&kept, etw_text("\n"));
		}
	}
	etw_add(message, MESSAGE_MAPPINGS, etw_contents(&kept));
	etw_discard(&maps);
	etw_discard(&kept);
}
