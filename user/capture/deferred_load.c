#include "capture/deferred_load.h"

#include "capture/attachment.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

enum { LOG_BYTES = 16 << 20 };

static const struct section_type {
	const char *pattern;
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
} section_types[] = {
	{"tp_btf+", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP},
	{"fentry+", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY},
	{"fexit+", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT},
	{"tracepoint", BPF_PROG_TYPE_TRACEPOINT},
	{"kprobe", BPF_PROG_TYPE_KPROBE},
	{"uprobe", BPF_PROG_TYPE_KPROBE},
};

struct deferred_program {
	const char *name;
	enum bpf_prog_type type;
	struct bpf_insn *instructions; /* NULL until libbpf has relocated them */
	size_t instruction_count;
	struct bpf_prog_load_opts options;
	bool is_requested, prints_log;
	GThread *thread;
	int result; /* once the thread has ended: a descriptor, 0 after its transfer, or -errno */
};

struct deferred_loader {
	int handler_ids[G_N_ELEMENTS(section_types)];
	GHashTable *programs; /* struct deferred_program, by struct bpf_program */
	bool prints_log;
};

static void *verify_program(void *data)
{
	struct deferred_program *deferred = data;
	g_autofree char *log = deferred->prints_log ? g_malloc0(LOG_BYTES) : NULL;

	deferred->options.log_buf = log;
	deferred->options.log_size = log ? LOG_BYTES : 0;
	deferred->result =
		bpf_prog_load(deferred->type, deferred->name, BPF_LICENSE, deferred->instructions,
			      deferred->instruction_count, &deferred->options);
	if (deferred->result < 0 && log)
		fprintf(stderr, "The verifier's log for %s:\n%s\n", deferred->name, log);
	return NULL;
}

static void join_thread(void *program, void *data, void *unused)
{
	struct deferred_program *deferred = data;

	if (deferred->thread)
		g_thread_join(g_steal_pointer(&deferred->thread));
}

static void free_program(void *data)
{
	struct deferred_program *deferred = data;

	join_thread(NULL, deferred, NULL);
	if (deferred->result > 0)
		close(deferred->result);
	g_free(deferred->instructions);
	g_free((void *)deferred->options.func_info);
	g_free((void *)deferred->options.line_info);
	g_free(deferred);
}

static struct deferred_program *find_or_add_program(struct deferred_loader *loader,
						    const struct bpf_program *program)
{
	struct deferred_program *deferred = g_hash_table_lookup(loader->programs, program);

	if (deferred)
		return deferred;
	deferred = g_new0(struct deferred_program, 1);
	deferred->name = bpf_program__name(program);
	deferred->type = bpf_program__type(program);
	deferred->prints_log = loader->prints_log;
	g_hash_table_insert(loader->programs, (void *)program, deferred);
	return deferred;
}

/* libbpf calls this just before it loads `program`. It frees the arrays if a later step fails. */
static int defer_program(struct bpf_program *program, struct bpf_prog_load_opts *options,
			 long cookie)
{
	struct deferred_program *deferred = find_or_add_program((void *)cookie, program);
	struct bpf_insn return_zero[] = {BPF_RETURN_ZERO};

	deferred->instruction_count = bpf_program__insn_cnt(program);
	deferred->instructions = g_memdup2(bpf_program__insns(program),
					   deferred->instruction_count * sizeof(struct bpf_insn));
	/* The library's structure can be larger than its header's was at compile time. */
	memcpy(&deferred->options, options, MIN(options->sz, sizeof(*options)));
	deferred->options.sz = sizeof(*options);
	deferred->options.func_info = g_memdup2(
		options->func_info, (size_t)options->func_info_cnt * options->func_info_rec_size);
	deferred->options.line_info = g_memdup2(
		options->line_info, (size_t)options->line_info_cnt * options->line_info_rec_size);
	if (deferred->is_requested)
		deferred->thread = g_thread_new("verifier", verify_program, deferred);

	/* The placeholder has a type that every kernel with tracing accepts. */
	*options = (struct bpf_prog_load_opts){.sz = sizeof(*options)};
	return bpf_program__set_type(program, BPF_PROG_TYPE_TRACEPOINT)
		       ?: bpf_program__set_insns(program, return_zero, G_N_ELEMENTS(return_zero));
}

struct deferred_loader *deferred_loader_new(bool prints_log)
{
	struct deferred_loader *loader = g_new0(struct deferred_loader, 1);
	LIBBPF_OPTS(libbpf_prog_handler_opts, options, .cookie = (long)loader,
		    .prog_prepare_load_fn = defer_program);

	/* Unregistering the last handler leaves a dangling pointer in libbpf 1.1, which the next
	 * registration frees again. This one matches no section, and is never unregistered. */
	libbpf_register_prog_handler("unused", BPF_PROG_TYPE_UNSPEC, 0, NULL);
	loader->prints_log = prints_log;
	loader->programs = g_hash_table_new_full(NULL, NULL, NULL, free_program);
	for (size_t i = 0; i < G_N_ELEMENTS(section_types); i++) {
		const struct section_type *section = &section_types[i];

		loader->handler_ids[i] = libbpf_register_prog_handler(
			section->pattern, section->type, section->attach_type, &options);
		if (loader->handler_ids[i] < 0)
			g_error("cannot register a handler for %s sections", section->pattern);
	}
	return loader;
}

void deferred_loader_free(struct deferred_loader *loader)
{
	g_hash_table_unref(loader->programs);
	for (size_t i = 0; i < G_N_ELEMENTS(section_types); i++)
		libbpf_unregister_prog_handler(loader->handler_ids[i]);
	g_free(loader);
}

/* Only libbpf's own handlers find the attach target from the section's name. */
void deferred_loader_prepare_object(struct bpf_object *object)
{
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(object, program));) {
		const char *target = strchr(bpf_program__section_name(program), '/');

		if (bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
		    bpf_program__expected_attach_type(program) != BPF_TRACE_ITER &&
		    bpf_program__set_attach_target(program, 0, target + 1))
			bpf_program__set_autoload(program, false);
	}
}

uint32_t deferred_loader_get_btf_id(struct deferred_loader *loader,
				    const struct bpf_program *program)
{
	return find_or_add_program(loader, program)->options.attach_btf_id;
}

void deferred_loader_start(struct deferred_loader *loader, const struct bpf_program *program)
{
	struct deferred_program *deferred = find_or_add_program(loader, program);

	if (!deferred->is_requested && deferred->instructions)
		deferred->thread = g_thread_new("verifier", verify_program, deferred);
	deferred->is_requested = true;
}

bool deferred_loader_finish(struct deferred_loader *loader, const struct bpf_program *program)
{
	struct deferred_program *deferred = find_or_add_program(loader, program);

	deferred_loader_start(loader, program);
	join_thread(NULL, deferred, NULL);
	if (deferred->result < 0 || !deferred->instructions) {
		errno = -deferred->result ?: ENOENT;
		return false;
	}
	if (!deferred->result)
		return true;
	if (dup3(deferred->result, bpf_program__fd(program), O_CLOEXEC) < 0)
		return false;
	close(deferred->result);
	deferred->result = 0;
	return true;
}

void deferred_loader_join_threads(struct deferred_loader *loader)
{
	g_hash_table_foreach(loader->programs, join_thread, NULL);
}
