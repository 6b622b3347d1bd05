#include "capture/bpf_loader.h"

#include "bpf/abi/sample_clock.h"
#include "capture/capabilities.h"
#include "capture/deferred_load.h"
#include "capture/kernel_version.h"
#include "util/error.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "looplat.skel.h"

/* The maps are preallocated, with capacity for threads that the targets start later. */
enum { THREAD_GROWTH_FACTOR = 4, MIN_THREADS = 1024, MAX_THREADS = 16384, MAX_PROCESSES = 8192 };
enum { MIN_RING_BYTES = 1 << 20, MAX_RING_BYTES = 16 << 20, PROCESSES_PER_MB = 8 };

static bool check_prerequisites(GError **error)
{
	const char *missing = capabilities_find_missing_for_tracing();

	if (missing)
		return fail(error, "tracing needs %s: run looplat with sudo", missing);
	if (access(BTF_PATH, R_OK))
		return fail(error, "this kernel has no BTF (" BTF_PATH " is missing): it needs "
				   "CONFIG_DEBUG_INFO_BTF=y, and a container needs /sys mounted");
	if (kernel_can_deadlock_in_user_reads() && !g_getenv("LOOPLAT_ALLOW_UNSAFE_KERNEL"))
		return fail(
			error,
			"this kernel can deadlock when a BPF program reads user memory: "
			"upgrade to Linux 6.1.36, 6.3.10 or 6.4. If it has a backport of commit "
			"d319f344561d, or booted with hardened_usercopy=off, set "
			"LOOPLAT_ALLOW_UNSAFE_KERNEL=1");
	return true;
}

/* These two return false and set errno on failure. */
static bool resize_maps(const struct looplat_bpf *skeleton,
			const struct bpf_loader_options *options)
{
	const typeof(skeleton->maps) *maps = &skeleton->maps;
	uint32_t thread_count =
		CLAMP(THREAD_GROWTH_FACTOR * options->thread_count, MIN_THREADS, MAX_THREADS);
	uint32_t loop_count =
		options->settings.times_callbacks ? thread_count / THREAD_GROWTH_FACTOR : 1;
	uint64_t ring_bytes = (uint64_t)MIN_RING_BYTES
			      << (g_bit_storage(options->process_count / PROCESSES_PER_MB | 1) - 1);
	int cpu_count = libbpf_num_possible_cpus();

	return cpu_count > 0 && !bpf_map__set_max_entries(maps->sample_clocks, (__u32)cpu_count) &&
	       !bpf_map__set_max_entries(maps->process_configs, MAX_PROCESSES) &&
	       !bpf_map__set_max_entries(maps->processes, MAX_PROCESSES) &&
	       !bpf_map__set_max_entries(maps->threads, thread_count) &&
	       !bpf_map__set_max_entries(maps->runtime_threads, thread_count) &&
	       !bpf_map__set_max_entries(maps->callback_totals, loop_count) &&
	       !bpf_map__set_max_entries(maps->records, (__u32)MIN(ring_bytes, MAX_RING_BYTES));
}

static bool configure_programs(const struct bpf_loader *loader)
{
	deferred_loader_prepare_object(loader->skeleton->obj);
	return !loader->has_uprobe_multi || !bpf_program__set_expected_attach_type(
						    loader->skeleton->progs.on_probe,
						    (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI);
}

enum { CORE_PROGRAM_COUNT = 5 };

/* Returns one of the programs that every capture attaches, in the order of attachment. */
static const struct bpf_program *get_core_program(const struct bpf_loader *loader, size_t index)
{
	const typeof(loader->skeleton->progs) *programs = &loader->skeleton->progs;

	return (const struct bpf_program *[CORE_PROGRAM_COUNT]){
		programs->on_exit, programs->on_exec, programs->on_fork, programs->on_switch,
		programs->on_timer}[index];
}

static const struct bpf_program *get_wait_program(const struct bpf_loader *loader, enum hook hook,
						  bool is_exit)
{
	const typeof(loader->skeleton->progs) *programs = &loader->skeleton->progs;
	const struct bpf_program *pairs[HOOK_COUNT][2] = {
		[HOOK_FENTRY] = {programs->fentry_enter, programs->fentry_leave},
		[HOOK_KPROBE] = {programs->kprobe_enter, programs->kprobe_leave},
		[HOOK_TRACEPOINT] = {programs->tracepoint_enter, programs->tracepoint_leave},
		[HOOK_RAW] = {programs->raw_enter, programs->raw_leave},
	};

	return pairs[hook][is_exit];
}

static bool fail_to_load(GError **error)
{
	return fail(error,
		    "the kernel refused looplat's BPF programs: %s. They need Linux 5.15 or later, "
		    "outside a user namespace; LOOPLAT_DEBUG=1 shows the kernel's log",
		    g_strerror(errno));
}

static bool fail_to_attach(const struct bpf_program *program, GError **error)
{
	return fail(error, "cannot attach %s: %s", bpf_program__name(program), g_strerror(errno));
}

static GArray *open_kprobes(const struct bpf_loader *loader)
{
	struct looplat_bpf *skeleton = loader->skeleton;
	struct return_site_probe probe = {skeleton->progs.kprobe_find_return_site,
					  &skeleton->bss->calibration_events_address,
					  &skeleton->bss->wait_return_site};

	return deferred_loader_finish(loader->deferred, probe.program) ? hook_open_kprobes(&probe)
								       : NULL;
}

/* Sets `events` for a hook that has them. */
static bool open_hook(const struct bpf_loader *loader, enum hook hook, GArray **events)
{
	const struct bpf_program *entry = get_wait_program(loader, hook, false);

	if (hook == HOOK_FENTRY)
		return attachment_supports_fentry(
			deferred_loader_get_btf_id(loader->deferred, entry));
	if (hook == HOOK_RAW)
		return true;
	*events = hook == HOOK_KPROBE ? open_kprobes(loader) : hook_open_tracepoints();
	return *events;
}

bool bpf_loader_supports_hook(const struct bpf_loader *loader, enum hook hook)
{
	g_autoptr(GArray) events = NULL;

	return open_hook(loader, hook, &events);
}

static bool select_hook(struct bpf_loader *loader, enum hook requested)
{
	for (enum hook hook = HOOK_FENTRY; !loader->hook && hook < HOOK_COUNT; hook++)
		if ((requested == HOOK_BEST || requested == hook) &&
		    open_hook(loader, hook, &loader->hook_events))
			loader->hook = hook;
	loader->skeleton->bss->uses_raw_epoll_hook = loader->hook == HOOK_RAW;
	return loader->hook;
}

static struct bpf_map_fds get_map_fds(const struct looplat_bpf *skeleton)
{
	return (struct bpf_map_fds){
		.process_configs = bpf_map__fd(skeleton->maps.process_configs),
		.processes = bpf_map__fd(skeleton->maps.processes),
		.threads = bpf_map__fd(skeleton->maps.threads),
		.runtime_threads = bpf_map__fd(skeleton->maps.runtime_threads),
		.callback_totals = bpf_map__fd(skeleton->maps.callback_totals),
		.records = bpf_map__fd(skeleton->maps.records),
		.sample_clocks = bpf_map__fd(skeleton->maps.sample_clocks),
		.clock_requests = bpf_map__fd(skeleton->maps.clock_requests),
	};
}

bool bpf_loader_load(struct bpf_loader *loader, const struct bpf_loader_options *options,
		     GError **error)
{
	bool is_debugging = g_getenv("LOOPLAT_DEBUG");

	*loader = (struct bpf_loader){.attachments = g_ptr_array_new(),
				      .raw_attachments = g_ptr_array_new(),
				      .deferred = deferred_loader_new(is_debugging)};
	if (!is_debugging)
		libbpf_set_print(NULL);
	if (!check_prerequisites(error))
		return false;
	loader->has_uprobe_multi =
		!g_getenv("LOOPLAT_SINGLE_PROBES") && attachment_supports_uprobe_multi();
	struct looplat_bpf *skeleton = loader->skeleton = looplat_bpf__open();

	if (!skeleton || !resize_maps(skeleton, options) || !configure_programs(loader))
		return fail(error, "cannot open the BPF object: %s", g_strerror(errno));
	skeleton->rodata->settings = options->settings;
	for (size_t i = 0; i < CORE_PROGRAM_COUNT; i++)
		deferred_loader_start(loader->deferred, get_core_program(loader, i));
	if (looplat_bpf__load(skeleton))
		return fail_to_load(error);
	if (!select_hook(loader, options->hook))
		return fail(error, "this kernel refuses the %s hook: omit --hook",
			    hook_get_name(options->hook));
	deferred_loader_start(loader->deferred, get_wait_program(loader, loader->hook, false));
	deferred_loader_start(loader->deferred, get_wait_program(loader, loader->hook, true));
	if (options->expects_uprobes)
		deferred_loader_start(loader->deferred, skeleton->progs.on_probe);
	loader->maps = get_map_fds(skeleton);
	skeleton->links.snapshot_task =
		bpf_program__attach_iter(skeleton->progs.snapshot_task, NULL);
	return skeleton->links.snapshot_task ||
	       fail_to_attach(skeleton->progs.snapshot_task, error);
}

bool bpf_loader_finish_load(struct bpf_loader *loader, GError **error)
{
	for (size_t i = 0; i < CORE_PROGRAM_COUNT; i++)
		if (!deferred_loader_finish(loader->deferred, get_core_program(loader, i)))
			return fail_to_load(error);
	for (int is_exit = 0; is_exit < 2; is_exit++)
		if (!deferred_loader_finish(loader->deferred,
					    get_wait_program(loader, loader->hook, is_exit)))
			return fail_to_load(error);
	/* No thread may outlive the capabilities that it started with. */
	deferred_loader_join_threads(loader->deferred);
	return true;
}

bool bpf_loader_set_non_epoll_hooks(struct bpf_loader *loader, bool is_needed)
{
	GPtrArray *attachments = loader->raw_attachments;

	if (!is_needed && loader->hook != HOOK_RAW) {
		attachment_detach_all_async(attachments);
		return true;
	}
	while (attachments->len < 2) {
		const struct bpf_program *program =
			get_wait_program(loader, HOOK_RAW, attachments->len);

		if (!deferred_loader_finish(loader->deferred, program) ||
		    !attachment_add_program(attachments, program))
			return false;
	}
	return true;
}

static bool attach_wait_hook(struct bpf_loader *loader)
{
	if (loader->hook == HOOK_RAW)
		return bpf_loader_set_non_epoll_hooks(loader, false);
	for (guint i = 0; loader->hook == HOOK_FENTRY && i < 2; i++)
		if (!attachment_add_program(loader->attachments,
					    get_wait_program(loader, HOOK_FENTRY, i)))
			return false;
	for (guint i = 0; loader->hook_events && i < loader->hook_events->len; i++) {
		struct hook_event *event =
			&g_array_index(loader->hook_events, struct hook_event, i);

		if (!attachment_add_event(loader->attachments,
					  get_wait_program(loader, loader->hook, event->is_exit),
					  g_steal_fd(&event->fd)))
			return false;
	}
	return true;
}

/* The hook that ends a turn is attached before any hook that can start one. Otherwise a turn could
 * start, and its end be missed. */
bool bpf_loader_attach(struct bpf_loader *loader, GError **error)
{
	if (!bpf_loader_finish_load(loader, error))
		return false;
	if (!attach_wait_hook(loader))
		return fail(error, "cannot attach the %s hook: %s", hook_get_name(loader->hook),
			    g_strerror(errno));
	for (size_t i = 0; i < CORE_PROGRAM_COUNT; i++)
		if (!attachment_add_program(loader->attachments, get_core_program(loader, i)))
			return fail_to_attach(get_core_program(loader, i), error);
	return true;
}

void bpf_loader_close(struct bpf_loader *loader)
{
	if (!loader->attachments)
		return;
	g_ptr_array_extend_and_steal(loader->attachments, loader->raw_attachments);
	attachment_detach_all(loader->attachments);
	g_ptr_array_unref(loader->attachments);
	g_clear_pointer(&loader->hook_events, g_array_unref);
	deferred_loader_join_threads(loader->deferred);
	looplat_bpf__destroy(loader->skeleton);
	deferred_loader_free(loader->deferred);
}

bool bpf_loader_attach_uprobes(const struct bpf_loader *loader, const struct uprobe_set *set,
			       GPtrArray *attachments)
{
	const struct bpf_program *program = loader->skeleton->progs.on_probe;

	if (!deferred_loader_finish(loader->deferred, program))
		return false;
	if (loader->has_uprobe_multi)
		return attachment_add_uprobe_multi(attachments, program, set);
	return attachment_add_uprobes(attachments, program, set);
}

GArray *bpf_loader_snapshot_tasks(const struct bpf_loader *loader)
{
	int iterator_fd = bpf_iter_create(bpf_link__fd(loader->skeleton->links.snapshot_task));

	if (iterator_fd < 0)
		return NULL;
	g_autoptr(GArray) snapshots = g_array_new(FALSE, FALSE, sizeof(struct task_snapshot));
	struct task_snapshot snapshot;
	size_t offset = 0;
	ssize_t size;

	while ((size = read(iterator_fd, (char *)&snapshot + offset, sizeof(snapshot) - offset))) {
		/* EAGAIN follows a million tasks without output. */
		if (size < 0 && errno != EAGAIN && errno != EINTR)
			break;
		offset += (size_t)MAX(size, 0);
		if (offset == sizeof(snapshot)) {
			g_array_append_val(snapshots, snapshot);
			offset = 0;
		}
	}
	int saved_errno = errno;

	close(iterator_fd);
	errno = saved_errno;
	return size < 0 ? NULL : g_steal_pointer(&snapshots);
}

struct loss_counters bpf_loader_get_loss_counters(const struct bpf_loader *loader)
{
	return loader->skeleton->bss->loss_counters;
}

void bpf_loader_set_min_sample_interval(const struct bpf_loader *loader, uint64_t interval_ns)
{
	loader->skeleton->bss->min_sample_interval_ns = interval_ns;
}
