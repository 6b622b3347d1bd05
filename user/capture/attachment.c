#include "capture/attachment.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_DETACH_THREADS = 64 };

struct attachment {
	struct bpf_link *link; /* NULL for uprobe_multi, which libbpf supports only from 1.3 */
	int fd; /* the uprobe_multi link, or the perf event that `link` owns, or -1 */
};

/* The link_create.uprobe_multi variant of union bpf_attr. */
struct uprobe_multi_attributes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, ref_ctr_offsets, cookies;
	uint32_t count, flags, pid, padding;
};

static int load_empty_program(enum bpf_prog_type type, enum bpf_attach_type attach_type,
			      uint32_t btf_id)
{
	const struct bpf_insn return_zero[] = {BPF_RETURN_ZERO};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = btf_id);

	return bpf_prog_load(type, NULL, BPF_LICENSE, return_zero, G_N_ELEMENTS(return_zero),
			     &options);
}

/* With kernel.ftrace_enabled=0, an fentry program attaches but never runs. */
static bool is_ftrace_disabled(void)
{
	g_autofree char *setting = NULL;

	return g_file_get_contents("/proc/sys/kernel/ftrace_enabled", &setting, NULL, NULL) &&
	       *setting == '0';
}

/* Only an attempt is conclusive: the function may be inlined, or a policy may refuse fentry. */
bool attachment_supports_fentry(uint32_t btf_id)
{
	if (is_ftrace_disabled())
		return false;
	int program_fd = load_empty_program(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, btf_id);

	if (program_fd < 0)
		return false;
	int link_fd = bpf_raw_tracepoint_open(NULL, program_fd);

	if (link_fd >= 0)
		close(link_fd);
	close(program_fd);
	return link_fd >= 0;
}

static int create_uprobe_multi_link(int program_fd, const char *path, const struct uprobe_set *set)
{
	struct uprobe_multi_attributes attributes = {.program_fd = (uint32_t)program_fd,
						     .attach_type = ATTACH_TYPE_UPROBE_MULTI,
						     .path = (uintptr_t)path,
						     .offsets = (uintptr_t)set->offsets,
						     .cookies = (uintptr_t)set->cookies,
						     .count = set->count,
						     .pid = set->pid};

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));
}

/* A kernel with uprobe_multi rejects a directory with EBADF. One that also filters by process and
 * not by thread (commit 46ba0e49b642) rejects a negative pid first, with EINVAL. */
bool attachment_supports_uprobe_multi(void)
{
	int program_fd = load_empty_program(BPF_PROG_TYPE_KPROBE,
					    (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI, 0);
	struct uprobe_set set = {.count = 1, .offsets = &(uint64_t){0}};

	if (program_fd < 0)
		return false;
	bool has_link_type = create_uprobe_multi_link(program_fd, "/", &set) < 0 && errno == EBADF;

	set.pid = UINT32_MAX;
	bool has_filter = create_uprobe_multi_link(program_fd, "/", &set) < 0 && errno == EINVAL;

	close(program_fd);
	return has_link_type && has_filter;
}

/* If tracefs is not mounted, use a detached mount, which leaves the mount table unchanged. */
static int open_tracefs(void)
{
	if (!access("/sys/kernel/tracing/events", F_OK))
		return open("/sys/kernel/tracing", O_PATH | O_CLOEXEC);
	int context_fd = fsopen("tracefs", FSOPEN_CLOEXEC), root_fd = -1;

	if (context_fd < 0)
		return -1;
	if (!fsconfig(context_fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		root_fd = fsmount(context_fd, FSMOUNT_CLOEXEC, 0);
	close(context_fd);
	return root_fd;
}

/* Returns 0 on failure. */
static uint64_t read_tracepoint_id(int tracefs_fd, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/events/%s/id", tracefs_fd, name);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, 10) : 0;
}

GArray *attachment_find_tracepoints(const char *const *names)
{
	int tracefs_fd = open_tracefs();

	if (tracefs_fd < 0)
		return NULL;
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	for (; ids && *names; names++) {
		uint64_t id = read_tracepoint_id(tracefs_fd, *names);

		g_array_append_val(ids, id);
		if (!id)
			g_clear_pointer(&ids, g_array_unref);
	}
	close(tracefs_fd);
	return ids;
}

static void append_attachment(GPtrArray *attachments, struct attachment attachment)
{
	g_ptr_array_add(attachments, g_memdup2(&attachment, sizeof(attachment)));
}

static bool append_link(GPtrArray *attachments, struct bpf_link *link, int event_fd)
{
	if (link)
		append_attachment(attachments, (struct attachment){link, event_fd});
	return link;
}

bool attachment_add_program(GPtrArray *attachments, const struct bpf_program *program)
{
	return append_link(attachments, bpf_program__attach_trace(program), -1);
}

/* A `pid` of -1 opens the event on CPU 0, but its program runs on every CPU. */
static int open_event(struct perf_event_attr attributes, pid_t pid)
{
	attributes.size = sizeof(attributes);
	return (int)syscall(SYS_perf_event_open, &attributes, pid, pid < 0 ? 0 : -1, -1,
			    PERF_FLAG_FD_CLOEXEC);
}

/* `pmu` is "kprobe" or "uprobe". libbpf's functions for these hide the event's descriptor, and
 * without the PMU they create an event in tracefs, which outlives a crash. */
static int open_probe(const char *pmu, const char *name, uint64_t offset, pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/sys/bus/event_source/devices/%s/type", pmu);
	g_autofree char *type = NULL;

	if (!g_file_get_contents(path, &type, NULL, NULL)) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return open_event((struct perf_event_attr){.type = (__u32)g_ascii_strtoull(type, NULL, 10),
						   .config1 = (uintptr_t)name,
						   .config2 = offset},
			  pid);
}

int attachment_open_kprobe(const char *function, uint64_t offset)
{
	return open_probe("kprobe", function, offset, -1);
}

/* bpf_program__attach_tracepoint() needs a mounted tracefs. */
int attachment_open_tracepoint(uint64_t id)
{
	return open_event((struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT, .config = id}, -1);
}

static bool add_event_with_cookie(GPtrArray *attachments, const struct bpf_program *program,
				  int event_fd, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = cookie);

	if (event_fd < 0)
		return false;
	if (append_link(attachments,
			bpf_program__attach_perf_event_opts(program, event_fd, &options), event_fd))
		return true;
	int saved_errno = errno;

	close(event_fd);
	errno = saved_errno;
	return false;
}

bool attachment_add_event(GPtrArray *attachments, const struct bpf_program *program, int event_fd)
{
	return add_event_with_cookie(attachments, program, event_fd, 0);
}

bool attachment_add_uprobes(GPtrArray *attachments, const struct bpf_program *program,
			    const struct uprobe_set *set)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", set->file_fd);
	g_autoptr(GPtrArray) added = g_ptr_array_new();

	for (guint i = 0; i < set->count; i++) {
		int event_fd = open_probe("uprobe", path, set->offsets[i], (pid_t)set->pid);

		if (!add_event_with_cookie(added, program, event_fd, set->cookies[i])) {
			int saved_errno = errno;

			attachment_detach_all_async(added);
			errno = saved_errno;
			return false;
		}
	}
	g_ptr_array_extend(attachments, added, NULL, NULL);
	return true;
}

bool attachment_add_uprobe_multi(GPtrArray *attachments, const struct bpf_program *program,
				 const struct uprobe_set *set)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", set->file_fd);
	int link_fd = create_uprobe_multi_link(bpf_program__fd(program), path, set);

	if (link_fd < 0)
		return false;
	append_attachment(attachments, (struct attachment){NULL, link_fd});
	return true;
}

void attachment_list_fds(const GPtrArray *attachments, GArray *fds)
{
	for (guint i = 0; i < attachments->len; i++) {
		const struct attachment *attachment = attachments->pdata[i];

		if (attachment->fd >= 0)
			g_array_append_val(fds, attachment->fd);
		if (attachment->link)
			g_array_append_val(fds, (int){bpf_link__fd(attachment->link)});
	}
}

static void detach_and_free(void *data, void *unused)
{
	g_autofree struct attachment *attachment = data;

	if (attachment->link)
		bpf_link__destroy(attachment->link);
	else
		close(attachment->fd);
}

static void detach_in_parallel(GPtrArray *attachments, bool should_wait)
{
	if (!attachments->len)
		return;
	if (should_wait && attachments->len == 1) {
		detach_and_free(g_ptr_array_steal_index(attachments, 0), NULL);
		return;
	}
	GThreadPool *pool =
		g_thread_pool_new(detach_and_free, NULL, MAX_DETACH_THREADS, FALSE, NULL);

	for (guint i = 0; i < attachments->len; i++)
		g_thread_pool_push(pool, attachments->pdata[i], NULL);
	g_ptr_array_set_size(attachments, 0);
	g_thread_pool_free(pool, FALSE, should_wait);
}

void attachment_detach_all(GPtrArray *attachments)
{
	detach_in_parallel(attachments, true);
}

void attachment_detach_all_async(GPtrArray *attachments)
{
	detach_in_parallel(attachments, false);
}
