/* Treats the input as changes to a JVM's memory, and reads the VM's tables, a thread's task queue
 * and a stack from the result. The memory starts as a small valid VM, so that short inputs reach
 * every reader. Each three bytes of the input are an address and its new value. */
#include "runtime/hotspot/hotspot_heap.h"
#include "runtime/hotspot/hotspot_tables.h"
#include "runtime/target_process.h"

#include <sys/mman.h>

/* The address of each object. A field is at 8 times its index within its C++ type. */
enum {
	CONTROL = 0x0, /* the JDK's version, and the registers */
	STATICS = 0x40,
	TEXTS = 0x100,
	SYMBOL = 0x140,
	THREAD = 0x180,
	HEAP_LIST = 0x1c0,
	CODE_HEAP = 0x200,
	SEGMENT_MAP = 0x240,
	METHOD = 0x280,
	BODY = 0x2c0,
	POOL = 0x340,
	CLASS = 0x380,
	FIELDS = 0x3c0,
	OBJECT = 0x400,
	DEBUG_INFO = 0x440,
	TABLE = 0x4c0,
	CODE = 0x600, /* the interpreter, an nmethod and a stub */
	STACK = 0x900,
	MEMORY_BYTES = 0xc00,
};
enum {
	BLOB_BYTES = 0x100,
	NMETHOD = CODE + BLOB_BYTES + 8,
	CODE_OFFSET = 0xc0,
	CALL_STUB = CODE + 0x2f0
};

static const char texts[] = "Interpreter\0nmethod\0stub\0UseCompressedOops\0";

/* Each row gives a field its offset, and stores its value in one object. */
static const struct {
	enum hotspot_field field;
	uint16_t offset, object, value;
} field_rows[] = {
	{FIELD_CALL_STUB_RETURN, STATICS, 0, CALL_STUB},
	{FIELD_CODE_HEAPS, STATICS + 8, 0, HEAP_LIST},
	{FIELD_CODE_LOW_BOUND, STATICS + 16, 0, CODE},
	{FIELD_CODE_HIGH_BOUND, STATICS + 24, 0, STACK},
	{FIELD_FLAGS, STATICS + 32, 0, TABLE},
	{FIELD_FLAG_COUNT, STATICS + 40, 0, 1},
	{FIELD_REFERENCE_SHIFT, STATICS + 48, 0, 0},
	{FIELD_CLASS_SHIFT, STATICS + 56, 0, 0},
	{FIELD_FLAG_NAME, 0, TABLE, TEXTS + 25},
	{FIELD_THREAD_OBJECT, 0, THREAD, OBJECT + 16},
	{FIELD_THREAD_STACK_BASE, 8, THREAD, MEMORY_BYTES},
	{FIELD_THREAD_MONITOR, 16, THREAD, 0},
	{FIELD_THREAD_OS_THREAD, 24, THREAD, THREAD},
	{FIELD_OS_THREAD_PTHREAD, 24, THREAD, THREAD},
	{FIELD_THREAD_ANCHOR, 32, THREAD, 0},
	{FIELD_ANCHOR_PC, 8, THREAD + 32, 0},
	{FIELD_ANCHOR_FP, 16, THREAD + 32, 0},
	{FIELD_LIST_LENGTH, 0, HEAP_LIST, 1},
	{FIELD_LIST_DATA, 8, HEAP_LIST, HEAP_LIST + 16},
	{FIELD_SPACE_LOW, 0, CODE_HEAP, CODE},
	{FIELD_SPACE_HIGH, 8, CODE_HEAP, STACK},
	{FIELD_HEAP_SEGMENT_MAP, 16, CODE_HEAP, SEGMENT_MAP},
	{FIELD_HEAP_SEGMENT_SHIFT, 24, CODE_HEAP, 7},
	{FIELD_BLOCK_IS_USED, 0, NMETHOD - 8, 1},
	{FIELD_BLOCK_SIZEOF, 8},
	{FIELD_BLOB_NAME, 0, NMETHOD, TEXTS + 12},
	{FIELD_BLOB_SIZE, 8, NMETHOD, BLOB_BYTES},
	{FIELD_BLOB_FRAME_WORDS, 16, NMETHOD, 4},
	{FIELD_BLOB_CODE, 24, NMETHOD, NMETHOD + CODE_OFFSET},
	{FIELD_CODE_METHOD, 32, NMETHOD, METHOD},
	{FIELD_CODE_PC_DESCS, 40, NMETHOD, DEBUG_INFO},
	{FIELD_CODE_DEPENDENCIES, 48, NMETHOD, DEBUG_INFO + 32},
	{FIELD_CODE_SCOPES, 56, NMETHOD, DEBUG_INFO + 32},
	{FIELD_CODE_METADATA, 64, NMETHOD, DEBUG_INFO + 64},
	{FIELD_BLOB_RELOCATION_SIZE, 64, NMETHOD, DEBUG_INFO + 64},
	{FIELD_CODE_DEOPT_HANDLER, 72, NMETHOD, NMETHOD + CODE_OFFSET + 32},
	{FIELD_CODE_ORIGINAL_PC, 80, NMETHOD, 0},
	{FIELD_CODE_COMPILE_ID, 88, NMETHOD, 0},
	{FIELD_CODE_VERIFIED_ENTRY, 96, NMETHOD, NMETHOD + CODE_OFFSET},
	{FIELD_CODE_STUBS, 104, NMETHOD, NMETHOD + CODE_OFFSET + 32},
	{FIELD_PC_DESC_OFFSET, 0, DEBUG_INFO + 16, 16},
	{FIELD_PC_DESC_SCOPE, 8, DEBUG_INFO + 16, 4},
	{FIELD_PC_DESC_SIZEOF, 16},
	{FIELD_METHOD_BODY, 0, METHOD, BODY},
	{FIELD_BODY_POOL, 0, BODY, POOL},
	{FIELD_BODY_WORDS, 8, BODY, 16},
	{FIELD_BODY_FLAGS, 16, BODY, 1},
	{FIELD_BODY_CODE_SIZE, 24, BODY, 16},
	{FIELD_BODY_NAME_INDEX, 32, BODY, 1},
	{FIELD_BODY_SIZEOF, 40},
	{FIELD_POOL_CLASS, 0, POOL, CLASS},
	{FIELD_POOL_LENGTH, 8, POOL, 4},
	{FIELD_POOL_SOURCE_INDEX, 16, POOL, 1},
	{FIELD_POOL_SIZEOF, 24},
	{FIELD_CLASS_NAME, 0, CLASS, SYMBOL},
	{FIELD_CLASS_SUPER, 8, CLASS, 0},
	{FIELD_CLASS_POOL, 16, CLASS, POOL},
	{FIELD_CLASS_FIELDS, 24, CLASS, FIELDS},
	{FIELD_CLASS_FIELD_COUNT, 32, CLASS, 1},
	{FIELD_CLASS_LOADER_DATA, 40, CLASS, THREAD},
	{FIELD_SYMBOL_LENGTH, 0, SYMBOL, 4},
	{FIELD_SYMBOL_BODY, 8},
	{FIELD_OBJECT_CLASS, 8, OBJECT, CLASS},
};

/* The stack has a compiled leaf, a compiled and an interpreted caller, and the call stub. */
static const struct {
	uint16_t address;
	uint64_t value;
} words[] = {
	{CONTROL + 8, NMETHOD + CODE_OFFSET + 8},
	{CONTROL + 16, STACK},
	{CONTROL + 24, STACK + 0x100},
	{CONTROL + 32, THREAD},
	{HEAP_LIST + 16, CODE_HEAP},
	{SEGMENT_MAP, 0x010001000100},
	{CODE, 1},
	{CODE + 8, TEXTS},
	{CODE + 16, BLOB_BYTES},
	{CODE + 0x200, 1},
	{CODE + 0x208, TEXTS + 20},
	{CODE + 0x210, BLOB_BYTES},
	{DEBUG_INFO + 32, 0x0002010101010000},
	{DEBUG_INFO + 64, METHOD},
	{BODY + 56, 0x0402ff0901},
	{POOL + 32, SYMBOL},
	{SYMBOL + 8, 0x6b736174 /* "task" */},
	{FIELDS, 0x00010000},
	{FIELDS + 8, 16 << 2},
	{OBJECT + 16, OBJECT},
	{STACK + 24, NMETHOD + CODE_OFFSET + 16},
	{STACK + 48, STACK + 0x100},
	{STACK + 56, CODE + 0x80},
	{STACK + 0x100 - 64, BODY + 42},
	{STACK + 0x100 - 24, METHOD},
	{STACK + 0x100 - 8, STACK + 0x110},
	{STACK + 0x100, STACK + 0x180},
	{STACK + 0x108, CALL_STUB},
	{STACK + 0x180 - 48, STACK + 0x200},
};

static void ignore_event(void *context, const struct event *event)
{
}

static struct hotspot_vm *create_vm(const uint8_t *data, size_t size, uint64_t control[5])
{
	static const uint32_t versions[] = {17, 21, 25};
	struct hotspot_vm *vm = hotspot_vm_new(memfd_create("target", 0));
	uint64_t memory[MEMORY_BYTES / sizeof(uint64_t)] = {0};
	uint8_t *bytes = (uint8_t *)memory;

	memcpy(bytes + TEXTS, texts, sizeof(texts));
	for (size_t i = 0; i < G_N_ELEMENTS(field_rows); i++) {
		vm->fields[field_rows[i].field] =
			(struct hotspot_field_layout){field_rows[i].offset, sizeof(uint64_t), true};
		if (field_rows[i].value)
			memory[(field_rows[i].object + field_rows[i].offset) / sizeof(uint64_t)] =
				field_rows[i].value;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		memory[words[i].address / sizeof(uint64_t)] = words[i].value;
	for (size_t i = 0; i + 3 <= size; i += 3)
		bytes[(data[i] | data[i + 1] << 8) % MEMORY_BYTES] = data[i + 2];
	memcpy(control, memory, 5 * sizeof(*control));
	vm->version = versions[control[0] % G_N_ELEMENTS(versions)];
	vm->fields[FIELD_CODE_IMMUTABLE_DATA].is_present = vm->version == 25;
	vm->compile_id_address = CONTROL + 40;
	vm->unload_count_address = CONTROL + 48;
	g_assert(write(vm->memory_fd, memory, sizeof(memory)) == sizeof(memory));
	return vm;
}

static void read_tables(int memory_fd)
{
	const struct hotspot_tables tables = {{TABLE, 48}, {TABLE, 48}, 8, 8, 16, 24, 32, 40};
	struct hotspot_vm *vm = hotspot_vm_new(memory_fd);

	hotspot_tables_read(vm, &tables);
	hotspot_tables_check_support(vm, NULL);
	hotspot_vm_free(vm);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t control[5];
	struct hotspot_vm *vm = create_vm(data, size, control);
	struct symbolizer symbolizer = {stack_table_new(), &(struct event_sink){ignore_event}};
	struct target_process process = {
		.symbolizer = &symbolizer,
		.runtime = &hotspot_runtime_ops,
		.runtime_state = vm,
		.runtime_module = &(struct module){.path = ""},
		.space = {.memory_fd = vm->memory_fd,
			  .mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping))}};
	g_autofree struct raw_stack *raw = g_new(struct raw_stack, 1);
	struct runtime_thread_state thread = {0};

	read_tables(vm->memory_fd);
	target_process_find_thread_state(&process, THREAD, control[2], &thread);
	thread.state = control[4];
	thread.task_counter.root = THREAD;
	target_process_is_in_callback(&process, &thread);
	target_process_unwind(&process, &thread, control[1], control[2], control[3], raw, NULL);
	/* The sample can be older than an unloading. */
	((struct hotspot_sample *)raw->top_words)->unload_count -= size % 2;
	target_process_symbolize(&process, NULL, raw, NULL, 0);
	/* Without changes, every frame is named, and some are inlined. */
	g_assert(size ||
		 (symbolizer.lost.script_frames > 3 && symbolizer.lost.unnamed_frames <= 1));
	hotspot_vm_free(vm);
	address_space_close(&process.space);
	stack_table_free(symbolizer.stacks);
	return 0;
}
