#include "capture/preflight_check.h"

#include "bpf/abi/uprobe.h"
#include "capture/bpf_loader.h"
#include "capture/capabilities.h"
#include "capture/sample_clock.h"
#include "runtime/target_process.h"
#include "symbols/target_file.h"
#include "util/procfs.h"

#include <elf.h>
#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#define RUN_AS_ROOT "sudo looplat doctor"
#define IMPACT_TOTAL "everything"

struct reporter {
	check_callback *callback;
	void *context;
};

/* Reports `finding` if has_passed, and `failure` otherwise. Returns has_passed. */
static bool report_check(const struct reporter *reporter, bool has_passed, const char *finding,
			 struct check_result failure)
{
	reporter->callback(reporter->context,
			   has_passed ? &(struct check_result){CHECK_OK, failure.subject, finding}
				      : &failure);
	return has_passed;
}

static bool check_kernel(const struct reporter *reporter)
{
	g_autofree char *lockdown = NULL;
	struct utsname host;

	if (uname(&host))
		g_strlcpy(host.release, "0 (unknown)", sizeof(host.release));
	/* The file is absent if the kernel has no lockdown support. */
	g_file_get_contents("/sys/kernel/security/lockdown", &lockdown, NULL, NULL);
	/* A vendor's older kernel may have all that is needed, which loading will show. */
	report_check(
		reporter, strverscmp(host.release, "5.15") >= 0, host.release,
		(struct check_result){CHECK_DEGRADED, "kernel", host.release,
				      "everything, unless the BPF helpers of 5.15 were backported",
				      "upgrade to Linux 5.15 or later"});
	bool is_usable = report_check(
		reporter, !access(BTF_PATH, R_OK), BTF_PATH,
		(struct check_result){CHECK_FAILED, "BTF", BTF_PATH " is missing", IMPACT_TOTAL,
				      "in a container, mount -t sysfs sysfs /sys; otherwise boot a "
				      "kernel with CONFIG_DEBUG_INFO_BTF=y"});

	return report_check(
		       reporter, !lockdown || !strstr(lockdown, "[confidentiality]"),
		       "does not restrict tracing",
		       (struct check_result){CHECK_FAILED, "lockdown",
					     "confidentiality, which forbids reading kernel memory",
					     IMPACT_TOTAL, "boot with lockdown=integrity"}) &&
	       is_usable;
}

static bool check_capabilities(const struct reporter *reporter)
{
	g_autofree char *missing =
		g_strconcat("lacks ", capabilities_find_missing_for_tracing(), NULL);
	bool may_trace = report_check(
		reporter, !capabilities_find_missing_for_tracing(), "allowed",
		(struct check_result){CHECK_FAILED, "tracing", missing, IMPACT_TOTAL, RUN_AS_ROOT});

	report_check(
		reporter,
		capabilities_are_effective(CAPABILITY(SYS_PTRACE) | CAPABILITY(DAC_READ_SEARCH)),
		"any user's may be read",
		(struct check_result){CHECK_DEGRADED, "memory",
				      "lacks CAP_SYS_PTRACE or CAP_DAC_READ_SEARCH",
				      "other users' processes", RUN_AS_ROOT});
	report_check(reporter, capabilities_are_effective(CAPABILITY(SETUID) | CAPABILITY(SETGID)),
		     "opened as the target's user",
		     (struct check_result){CHECK_DEGRADED, "files",
					   "lacks CAP_SETUID or CAP_SETGID",
					   "other users' source maps and perf maps", RUN_AS_ROOT});
	return may_trace;
}

/* Probes looplat's own entry point, which does not run again. */
static bool can_attach_uprobe(const struct bpf_loader *loader)
{
	uint32_t pid = (uint32_t)getpid();
	struct elf_file *executable =
		elf_file_open(target_file_open_proc_link(pid, "exe"), -1, &(const char *){NULL});

	if (!executable)
		return false;
	g_autoptr(GPtrArray) attachments = g_ptr_array_new();
	uint64_t offset, cookie = PROBE_PHASE;
	struct uprobe_set set = {pid, elf_file_get_fd(executable), 1, &offset, &cookie};
	bool is_attached = false;
	Elf64_Ehdr header;

	if (pread(set.file_fd, &header, sizeof(header), 0) == sizeof(header)) {
		offset = elf_file_address_to_offset(executable, header.e_entry);
		is_attached = bpf_loader_attach_uprobes(loader, &set, attachments);
	}
	attachment_detach_all(attachments);
	elf_file_free(executable);
	return is_attached;
}

static void check_sample_clock(const struct reporter *reporter, const struct bpf_loader *loader)
{
	struct clock_controller *controller = clock_controller_open(loader, &(struct settings){0});

	report_check(reporter, controller, "opens on each CPU",
		     (struct check_result){
			     CHECK_DEGRADED, "clock", g_strerror(errno),
			     "samples between the kernel's ticks, so short stalls have fewer",
			     RUN_AS_ROOT ", or set kernel.perf_event_paranoid to 2 or less"});
	clock_controller_free(controller);
}

static void check_hooks(const struct reporter *reporter)
{
	g_autoptr(GError) error = NULL;
	struct bpf_loader loader;
	bool is_attached =
		bpf_loader_load(&loader, &(struct bpf_loader_options){.hook = HOOK_RAW}, &error) &&
		bpf_loader_attach(&loader, &error);

	if (report_check(reporter, is_attached, "loaded, and attached to the raw hook",
			 (struct check_result){CHECK_FAILED, "programs",
					       error ? error->message : "", IMPACT_TOTAL,
					       "sudo LOOPLAT_DEBUG=1 looplat doctor"})) {
		report_check(
			reporter, bpf_loader_supports_hook(&loader, HOOK_FENTRY), "attaches",
			(struct check_result){
				CHECK_DEGRADED, "fentry", "refused by this kernel",
				"nothing in the report; other processes' epoll waits, or without "
				"kprobes all their system calls, are a little slower during a "
				"capture",
				"boot a kernel with CONFIG_FUNCTION_TRACER=y that allows BPF "
				"trampolines"});
		report_check(reporter, bpf_loader_supports_hook(&loader, HOOK_TRACEPOINT), "found",
			     (struct check_result){
				     CHECK_DEGRADED, "tracepoint", "no system call tracepoints",
				     "nothing in the report; without fentry, the raw hook costs a "
				     "little more",
				     "sudo mount -t tracefs tracefs /sys/kernel/tracing"});
		check_sample_clock(reporter, &loader);
		report_check(reporter, can_attach_uprobe(&loader),
			     loader.has_uprobe_multi ? "attach, one link a process"
						     : "attach, one link each",
			     (struct check_result){
				     CHECK_DEGRADED, "uprobes", "refused",
				     "the pool's queue waits and submitters, and --callbacks",
				     RUN_AS_ROOT ", which has CAP_SYS_ADMIN"});
	}
	bpf_loader_close(&loader);
}

void preflight_check_host(check_callback *callback, void *context)
{
	struct reporter reporter = {callback, context};
	bool is_usable = check_kernel(&reporter);

	if (check_capabilities(&reporter) && is_usable)
		check_hooks(&reporter);
}

static void report_runtime_note(void *context, const struct event *event)
{
	report_check(context, false, NULL,
		     (struct check_result){CHECK_DEGRADED, "runtime", event->text,
					   "the names of scripts' functions",
					   "run a supported version, or upgrade looplat"});
}

static void check_symbols(const struct reporter *reporter, const struct target_process *target)
{
	const struct module *module = target->runtime_module ?: target->executable;
	g_autofree char *build_id =
		module && module->elf
			? elf_get_build_id_if_stripped(elf_file_get_debug_fd(module->elf))
			: NULL;
	g_autofree char *finding =
		g_strconcat(module ? module->path : "its executable",
			    build_id ? " is stripped" : " cannot be opened", NULL);
	const char *fix = "apt-get install the package's -dbgsym, or give --debuginfod";

	report_check(reporter, module && module->elf && !build_id, module ? module->path : "",
		     (struct check_result){CHECK_DEGRADED, "symbols", finding,
					   "the names of native functions that it does not export",
					   build_id ? fix : RUN_AS_ROOT});
	if (target->libuv.elf)
		report_check(reporter, elf_file_find_symbol(target->libuv.elf, "uv__work_submit"),
			     "libuv has the symbols for probes",
			     (struct check_result){CHECK_DEGRADED, "pool", "libuv is stripped",
						   "the pool's queue waits and submitters", fix});
}

void preflight_check_target(uint32_t pid, check_callback *callback, void *context)
{
	struct reporter reporter = {callback, context};
	g_autoptr(GHashTable) modules = module_cache_new();
	g_autoptr(GError) error = NULL;
	struct symbolizer symbolizer = {
		.sink = &(struct event_sink){report_runtime_note, &reporter}, .modules = modules};
	g_autofree char *status = procfs_read_file(pid, "status");
	g_autofree char *title =
		g_strdup_printf(status ? "process %u" : "no such process: %u", pid);
	struct target_process *target =
		status ? target_process_open(&symbolizer, pid, &error) : NULL;

	if (!report_check(&reporter, target, title,
			  (struct check_result){CHECK_FAILED, "target",
						error ? error->message : title, IMPACT_TOTAL,
						status ? RUN_AS_ROOT
						       : "pgrep -a NAME shows process ids"}) ||
	    !target)
		return;
	g_autofree char *runtime = g_strjoin(", ", target->runtime_name, target->version, NULL);

	if (!target->runtime_module || target->runtime_state)
		callback(context, &(struct check_result){CHECK_OK, "runtime", runtime});
	report_check(
		&reporter, procfs_has_epoll_fd(pid) && !target_process_get_no_loop_reason(target),
		"it has an epoll descriptor",
		(struct check_result){
			CHECK_DEGRADED, "loop",
			target_process_get_no_loop_reason(target) ?: "it has no epoll descriptor",
			"everything, unless a child has a loop, or it has one on poll, "
			"select or io_uring",
			"pstree -p PID shows its children"});
	check_symbols(&reporter, target);
	target_process_free(target);
}
