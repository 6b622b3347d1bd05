/* The runtime_ops of the HotSpot JVM. */
#include "runtime/hotspot/hotspot_heap.h"
#include "runtime/hotspot/hotspot_stack.h"
#include "runtime/hotspot/hotspot_tables.h"
#include "runtime/pthread_layout.h"
#include "symbols/remote_memory.h"
#include "util/clock.h"

/* These two are only in .symtab. */
#define COMPILE_ID_SYMBOL "_ZN13CompileBroker15_compilation_idE"
#define UNLOAD_COUNT_SYMBOL "_ZN9metaspace13InternalStats17_num_arena_deathsE"

static const char *const symbol_prefixes[] = {HOTSPOT_TABLE_SYMBOL_PREFIX, COMPILE_ID_SYMBOL,
					      UNLOAD_COUNT_SYMBOL, NULL};

/* The methods from which a Netty event loop calls a channel or a task. */
static const char *const dispatch_methods[] = {".processSelectedKey", ".processReady",
					       ".runAllTasks"};

/* Returns NULL if the VM is still starting. */
static struct hotspot_vm *open_vm(const struct target_process *process,
				  const struct mapping *mapping)
{
	struct hotspot_vm *vm = hotspot_vm_new(process->space.memory_fd);
	struct hotspot_tables tables =
		hotspot_tables_locate(vm, mapping->module->elf, mapping_get_load_bias(mapping));

	if (!hotspot_tables_read(vm, &tables))
		g_clear_pointer(&vm, hotspot_vm_free);
	return vm;
}

static bool detect(const struct target_process *process, const struct mapping *mapping)
{
	if (!g_str_has_suffix(mapping->module->path, "/libjvm.so") ||
	    !mapping_open_elf(&process->space, mapping))
		return false;
	struct hotspot_vm *vm = open_vm(process, mapping);

	if (!vm)
		return false;
	hotspot_vm_free(vm);
	return true;
}

/* Returns 0 if there is no such symbol. */
static uint64_t find_address(const struct mapping *mapping, const char *name)
{
	const struct symbol *symbol = elf_file_find_symbol(mapping->module->elf, name);

	return symbol ? mapping_get_load_bias(mapping) + symbol->address : 0;
}

static void *attach(struct target_process *process, const struct mapping *mapping, GError **error)
{
	/* The process can have exited since detect(). */
	struct hotspot_vm *vm = open_vm(process, mapping) ?: hotspot_vm_new(-1);

	process->runtime_name = "java";
	process->version = g_strdup_printf("HotSpot %u", vm->version);
	if (!hotspot_tables_check_support(vm, error)) {
		hotspot_vm_free(vm);
		return NULL;
	}
	vm->compile_id_address = find_address(mapping, COMPILE_ID_SYMBOL);
	vm->unload_count_address = find_address(mapping, UNLOAD_COUNT_SYMBOL);
	if (!vm->compile_id_address)
		symbolizer_emit_note(
			process->symbolizer, process->space.pid,
			"%s has no symbol table, so a wait for a garbage collection can have the "
			"cause housekeeping, and a class that is unloaded can get another's name.",
			mapping->module->path);
	return vm;
}

static void detach(void *runtime_state)
{
	hotspot_vm_free(runtime_state);
}

static void get_config(const struct target_process *process, struct runtime_config *config)
{
	const struct hotspot_vm *vm = process->runtime_state;
	uint64_t anchor = hotspot_vm_get_offset(vm, FIELD_THREAD_ANCHOR);

	config->layout.kind = RUNTIME_HOTSPOT;
	config->layout.hotspot = (struct hotspot_unwind_layout){
		.compile_id_address = vm->compile_id_address,
		.unload_count_address = vm->unload_count_address,
		.anchor_sp = (uint32_t)(anchor + hotspot_vm_get_offset(vm, FIELD_ANCHOR_SP)),
		.anchor_pc = (uint32_t)(anchor + hotspot_vm_get_offset(vm, FIELD_ANCHOR_PC)),
		.anchor_fp = (uint32_t)(anchor + hotspot_vm_get_offset(vm, FIELD_ANCHOR_FP)),
		.stack_base = (uint32_t)hotspot_vm_get_offset(vm, FIELD_THREAD_STACK_BASE),
		.pending_monitor = (uint32_t)hotspot_vm_get_offset(vm, FIELD_THREAD_MONITOR)};
}

/* The VM stores each thread's Thread with pthread_setspecific(), which keeps its first values next
 * to the thread's descriptor. Returns 0 if there is none. */
static uint64_t find_thread(struct hotspot_vm *vm, uint64_t tls, uint64_t sp)
{
	uint64_t words[PTHREAD_WORDS];
	size_t count = remote_memory_read_partial(vm->memory_fd, tls, words, sizeof(words)) /
		       sizeof(*words);

	for (size_t i = 0; tls && i < count; i++) {
		uint64_t os_thread =
			words[i] ? hotspot_vm_read_field(vm, words[i], FIELD_THREAD_OS_THREAD) : 0;

		if (os_thread &&
		    hotspot_vm_read_field(vm, os_thread, FIELD_OS_THREAD_PTHREAD) == tls &&
		    hotspot_vm_read_field(vm, words[i], FIELD_THREAD_STACK_BASE) > sp)
			return words[i];
	}
	return 0;
}

static void find_thread_state(struct target_process *process, uint64_t tls, uint64_t sp,
			      struct runtime_thread_state *state)
{
	struct hotspot_vm *vm = process->runtime_state;

	hotspot_vm_expire_cache(vm, get_monotonic_ns());
	state->state = find_thread(vm, tls, sp);
	if (state->state)
		state->task_counter = hotspot_heap_find_task_counter(vm, state->state);
}

static bool is_dispatch_frame(const struct function *function)
{
	for (size_t i = 0; function->origin == ORIGIN_LIBRARY && i < G_N_ELEMENTS(dispatch_methods);
	     i++)
		if (strstr(function->name, dispatch_methods[i]))
			return true;
	return false;
}

/* An event loop is in a callback unless it is in its own wait. That has an anchor, and a stack that
 * is complete and has no dispatch method. */
static bool is_in_callback(struct target_process *process, const struct runtime_thread_state *state)
{
	if (!state->task_counter.root || !process->symbolizer->stacks)
		return false;
	g_autofree struct raw_stack *raw = g_new(struct raw_stack, 1);
	g_autoptr(GArray) frames = stack_builder_new_frames();
	struct stack_builder builder = {
		.process = process, .raw = raw, .now_ns = get_monotonic_ns(), .frames = frames};

	target_process_unwind(process, state, 0, 0, 0, raw, NULL);
	hotspot_stack_symbolize(&builder);
	for (guint i = 0; i < frames->len; i++) {
		const struct function *function = stack_builder_get_frame(&builder, i)->function;

		if (!function || g_str_equal(function->name, "(cut)") ||
		    is_dispatch_frame(function))
			return true;
	}
	return false;
}

const struct runtime_ops hotspot_runtime_ops = {
	.language = "Java",
	.flags = RUNTIME_HAS_PRIVATE_EPOLL_LOOPS,
	.symbol_prefixes = symbol_prefixes,
	.detect = detect,
	.attach = attach,
	.detach = detach,
	.get_config = get_config,
	.find_thread_state = find_thread_state,
	.is_in_callback = is_in_callback,
	.symbolize = hotspot_stack_symbolize,
};
