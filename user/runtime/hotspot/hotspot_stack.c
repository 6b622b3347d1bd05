/* Every caller's frame has an exact rule, which also validates it. Only the leaf can be in a state
 * that no table describes. For that, each possible caller is tried in order of likelihood, and is
 * accepted only if the rest of the stack is valid. */
#include "runtime/hotspot/hotspot_stack.h"

#include "model/java_library.h"
#include "runtime/hotspot/hotspot_code.h"
#include "runtime/hotspot/hotspot_names.h"
#include "symbols/cfi_unwinder.h"

/* Byte offsets from a frame pointer. */
enum {
	FRAME_RETURN_ADDRESS = 8,
	INTERPRETER_CALLER_SP = -8,
	INTERPRETER_METHOD = -24,
	INTERPRETER_BYTECODE_POINTER = -64,
	ENTRY_CALL_WRAPPER = -48,
};

enum {
	WORD_BYTES = 8,
	MAX_NATIVE_FRAMES = 64,
	MAX_JAVA_FRAMES = 1024,
	/* A walk that leaves the copy is trusted only after it has validated this many frames. */
	MIN_TRUNCATED_FRAMES = 4,
};

struct registers {
	uint64_t pc, sp, fp;
};

enum walk_status { WALK_CONTINUES, WALK_AT_ROOT, WALK_TRUNCATED, WALK_INVALID };

struct walker {
	struct hotspot_vm *vm;
	struct stack_builder *builder;
	const struct raw_stack *raw;
	const struct hotspot_sample *sample;
	GArray *positions;	 /* struct hotspot_position, leaf first */
	guint approximate_count; /* of the first positions */
	bool has_left_copy;	 /* the latest walk needed a word above the copy */
};

static const uint8_t *get_copy(const struct raw_stack *raw)
{
	return (const uint8_t *)&raw->frames[raw_stack_get_frame_count(raw)];
}

/* Returns 0 outside the copy. */
static uint64_t read_stack(struct walker *walker, uint64_t address)
{
	const struct raw_stack *raw = walker->raw;
	uint64_t word = 0, offset = address - raw->sp;

	if (offset < raw->copied_bytes && offset + sizeof(word) <= raw->copied_bytes)
		memcpy(&word, get_copy(raw) + offset, sizeof(word));
	else if (address >= raw->sp && offset < 2ULL * STACK_COPY_BYTES)
		walker->has_left_copy |= raw->sp + raw->copied_bytes != walker->sample->stack_base;
	return word;
}

/* Returns the caller of a frame whose return address is just below `caller_sp`. */
static struct registers pop_frameless(struct walker *walker, uint64_t caller_sp, uint64_t fp)
{
	return (struct registers){read_stack(walker, caller_sp - WORD_BYTES), caller_sp, fp};
}

/* The same, for a frame that has saved the frame pointer below its return address. */
static struct registers pop_frame(struct walker *walker, uint64_t caller_sp)
{
	return pop_frameless(walker, caller_sp, read_stack(walker, caller_sp - 2ULL * WORD_BYTES));
}

static struct registers resolve_anchor(struct walker *walker, struct registers anchor)
{
	anchor.pc = anchor.pc ?: read_stack(walker, anchor.sp - WORD_BYTES);
	return anchor;
}

/* The code at an address can have been replaced since the sample. */
static bool find_sampled_blob(const struct walker *walker, uint64_t pc, struct hotspot_blob *blob)
{
	uint64_t max_compile_id = walker->sample->compile_id;

	if (!hotspot_code_find_blob(walker->vm, pc, blob))
		return false;
	return blob->kind == BLOB_INTERPRETER || blob->kind == BLOB_STUB || !max_compile_id ||
	       hotspot_vm_read_field(walker->vm, blob->address, FIELD_CODE_COMPILE_ID) <=
		       max_compile_id;
}

/* `live_pointer` is the bytecode pointer's register in a leaf, whose frame has a stale value. */
static bool step_interpreted(struct walker *walker, struct registers *frame, uint64_t live_pointer)
{
	struct hotspot_position position = {.bytecode_index = -1, .is_interpreted = true};
	const struct hotspot_method *method = &position.method;
	uint64_t pointer = read_stack(walker, frame->fp + INTERPRETER_BYTECODE_POINTER);

	if (frame->fp + INTERPRETER_BYTECODE_POINTER < frame->sp ||
	    !hotspot_method_read(walker->vm, read_stack(walker, frame->fp + INTERPRETER_METHOD),
				 &position.method))
		return false;
	/* A native method has no bytecodes. */
	if (method->bytecode_size) {
		if (pointer - method->bytecodes >= method->bytecode_size)
			return false;
		if (live_pointer - method->bytecodes < method->bytecode_size)
			pointer = live_pointer;
		position.bytecode_index = (int32_t)(pointer - method->bytecodes);
	}
	g_array_append_val(walker->positions, position);
	/* An adapter can have extended a compiled caller's frame. */
	uint64_t caller_sp = read_stack(walker, frame->fp + INTERPRETER_CALLER_SP);

	*frame = pop_frame(walker, frame->fp + 2ULL * WORD_BYTES);
	frame->sp = caller_sp;
	return true;
}

/* Whether the instruction before `pc` is `call rel32` or `call r10`. */
static bool follows_call(struct hotspot_vm *vm, uint64_t pc)
{
	return hotspot_vm_read_integer(vm, pc - 5, 1) == 0xe8 ||
	       hotspot_vm_read_integer(vm, pc - 3, 3) == 0xd2ff41;
}

/* A call to a stub or to a leaf function of the VM has no debug information. */
static bool step_compiled(struct walker *walker, const struct hotspot_blob *blob,
			  struct registers *frame, bool allows_leaf_call)
{
	struct hotspot_vm *vm = walker->vm;
	guint length = walker->positions->len;
	uint64_t pc = frame->pc;

	if (hotspot_code_is_deopt_handler(vm, blob, pc))
		pc = read_stack(walker, frame->sp + hotspot_vm_read_field(vm, blob->address,
									  FIELD_CODE_ORIGINAL_PC));
	if (!hotspot_code_read_positions(vm, blob, pc, MATCH_EXACT, walker->positions)) {
		g_array_set_size(walker->positions, length);
		if (!allows_leaf_call || !follows_call(vm, pc) ||
		    !hotspot_code_read_positions(vm, blob, pc, MATCH_NEXT, walker->positions))
			return false;
		walker->approximate_count = walker->positions->len;
	}
	*frame = pop_frame(walker, frame->sp + blob->frame_bytes);
	return true;
}

/* The VM calls Java through a stub, and saves the thread's previous anchor in a JavaCallWrapper. */
static enum walk_status step_entry(struct walker *walker, struct registers *frame)
{
	const struct hotspot_vm *vm = walker->vm;
	uint64_t wrapper = read_stack(walker, frame->fp + ENTRY_CALL_WRAPPER);
	uint64_t anchor = wrapper + hotspot_vm_get_offset(vm, FIELD_CALL_WRAPPER_ANCHOR);

	if (frame->fp < frame->sp || wrapper <= frame->fp || wrapper - frame->fp > STACK_COPY_BYTES)
		return WALK_INVALID;
	*frame = (struct registers){
		read_stack(walker, anchor + hotspot_vm_get_offset(vm, FIELD_ANCHOR_PC)),
		read_stack(walker, anchor + hotspot_vm_get_offset(vm, FIELD_ANCHOR_SP)),
		read_stack(walker, anchor + hotspot_vm_get_offset(vm, FIELD_ANCHOR_FP))};
	if (!frame->sp)
		return walker->has_left_copy ? WALK_INVALID : WALK_AT_ROOT;
	*frame = resolve_anchor(walker, *frame);
	return WALK_CONTINUES;
}

/* These stubs replace a compiled frame with interpreted ones, which hold stale values until the VM
 * has filled them. */
static bool is_deoptimizing(const struct hotspot_blob *blob)
{
	return g_str_equal(blob->name, "DeoptimizationBlob") ||
	       g_str_equal(blob->name, "UncommonTrapBlob");
}

static bool step_stub(struct walker *walker, const struct hotspot_blob *blob,
		      struct registers *frame)
{
	struct hotspot_blob caller;

	*frame = pop_frame(walker, blob->frame_bytes ? frame->sp + blob->frame_bytes
						     : frame->fp + 2ULL * WORD_BYTES);
	return !is_deoptimizing(blob) || (find_sampled_blob(walker, frame->pc, &caller) &&
					  caller.kind == BLOB_COMPILED_METHOD);
}

static enum walk_status step_caller(struct walker *walker, struct registers *frame,
				    bool allows_leaf_call)
{
	struct hotspot_blob blob;
	bool is_valid;

	if (frame->pc == hotspot_vm_read_field(walker->vm, 0, FIELD_CALL_STUB_RETURN))
		return step_entry(walker, frame);
	if (!find_sampled_blob(walker, frame->pc, &blob))
		return WALK_INVALID;
	if (blob.kind == BLOB_INTERPRETER)
		is_valid = step_interpreted(walker, frame, 0);
	else if (blob.kind != BLOB_STUB)
		is_valid = step_compiled(walker, &blob, frame, allows_leaf_call);
	else
		is_valid = step_stub(walker, &blob, frame);
	return is_valid ? WALK_CONTINUES : WALK_INVALID;
}

/* Appends the positions of `frame`, whose pc is a return address, and of all its callers. */
static enum walk_status walk_callers(struct walker *walker, struct registers frame,
				     bool allows_leaf_call)
{
	guint length = walker->positions->len;

	walker->has_left_copy = false;
	for (int count = 0; walker->positions->len < MAX_JAVA_FRAMES; count++) {
		guint valid_length = walker->positions->len;
		uint64_t sp = frame.sp;
		enum walk_status status =
			step_caller(walker, &frame, allows_leaf_call && valid_length == length);

		if (status == WALK_AT_ROOT)
			return status;
		if (status == WALK_INVALID)
			g_array_set_size(walker->positions, valid_length);
		if (status == WALK_INVALID || frame.sp <= sp)
			return walker->has_left_copy && count >= MIN_TRUNCATED_FRAMES
				       ? WALK_TRUNCATED
				       : WALK_INVALID;
	}
	return WALK_TRUNCATED;
}

/* Like walk_callers(), but for each of `callers` until one is valid. Appends nothing if none is. */
static enum walk_status try_callers(struct walker *walker, const struct registers *callers,
				    size_t count, bool allows_leaf_call)
{
	guint length = walker->positions->len;

	for (size_t i = 0; i < count; i++) {
		enum walk_status status = walk_callers(walker, callers[i], allows_leaf_call);

		if (status != WALK_INVALID)
			return status;
		g_array_set_size(walker->positions, length);
		walker->approximate_count = MIN(walker->approximate_count, length);
	}
	return WALK_INVALID;
}

/* A complete frame keeps sp aligned to 16 bytes. So does one that holds only the return address and
 * rbp, which the next instruction reveals. */
static enum walk_status walk_compiled_leaf(struct walker *walker, const struct hotspot_blob *blob,
					   struct registers leaf)
{
	enum {
		POP_RBP = 0x5d,
		SUB_RSP_8 = 0xec8348,
		SUB_RSP_32 = 0xec8148,
		MOV_RBP_RSP = 0xec8b48
	};
	enum { SAVE_RBP_8 = 0x246c8948, SAVE_RBP_32 = 0x24ac8948 };
	uint32_t code = (uint32_t)hotspot_vm_read_integer(walker->vm, leaf.pc, sizeof(code));
	uint32_t opcode = code & 0xffffff;
	struct registers caller;
	enum hotspot_match match = MATCH_NONE;

	if (leaf.sp % 16 || !blob->frame_bytes) {
		caller = pop_frameless(walker, leaf.sp + WORD_BYTES, leaf.fp);
	} else if ((uint8_t)code == POP_RBP || opcode == SUB_RSP_8 || opcode == SUB_RSP_32 ||
		   opcode == MOV_RBP_RSP) {
		caller = pop_frame(walker, leaf.sp + 2ULL * WORD_BYTES);
	} else {
		caller = pop_frame(walker, leaf.sp + blob->frame_bytes);
		match = MATCH_NEXT;
	}
	if (!hotspot_code_read_positions(walker->vm, blob, leaf.pc, match, walker->positions)) {
		g_array_set_size(walker->positions, 0);
		return WALK_INVALID;
	}
	walker->approximate_count = walker->positions->len;
	/* C2 can allocate the frame before it saves rbp there. */
	struct registers callers[] = {caller, {caller.pc, caller.sp, leaf.fp}};

	return try_callers(walker, callers, code == SAVE_RBP_8 || code == SAVE_RBP_32 ? 2 : 1,
			   false);
}

static void add_stub_frame(struct walker *walker, const struct hotspot_blob *blob)
{
	g_autofree char *name = g_strdup_printf("[%s]", blob->name);
	struct function function = {name, .origin = ORIGIN_SYSTEM, .flags = FUNCTION_NATIVE};

	stack_builder_add_frame(walker->builder,
				stack_table_intern_function(
					walker->builder->process->symbolizer->stacks, &function),
				0);
}

/* A stub, or the interpreter while it builds or removes a frame. */
static enum walk_status walk_stub_leaf(struct walker *walker, const struct hotspot_blob *blob,
				       struct registers leaf)
{
	struct registers callers[] = {
		pop_frameless(walker, leaf.sp + WORD_BYTES, leaf.fp),
		pop_frame(walker, leaf.sp + MAX(blob->frame_bytes, 2ULL * WORD_BYTES)),
		pop_frame(walker, leaf.fp + 2ULL * WORD_BYTES),
	};
	uint64_t r13 = walker->sample->bytecode_pointer;

	add_stub_frame(walker, blob);
	if (is_deoptimizing(blob))
		return WALK_INVALID;
	/* A call into the interpreter extends the caller's frame, and has its previous sp in r13.
	 */
	if ((blob->kind == BLOB_INTERPRETER || g_str_has_prefix(blob->name, "I2C/C2I")) &&
	    r13 > leaf.sp && r13 - leaf.sp < STACK_COPY_BYTES) {
		callers[0].sp = callers[1].sp = callers[2].sp = r13;
	}
	return try_callers(walker, callers, G_N_ELEMENTS(callers), blob->kind == BLOB_STUB);
}

static enum walk_status walk_leaf(struct walker *walker, struct registers leaf)
{
	struct registers caller = leaf;
	struct hotspot_blob blob;

	if (!find_sampled_blob(walker, leaf.pc, &blob))
		return WALK_INVALID;
	if ((blob.kind == BLOB_COMPILED_METHOD || blob.kind == BLOB_NATIVE_WRAPPER) &&
	    hotspot_code_is_in_method(walker->vm, &blob, leaf.pc))
		return walk_compiled_leaf(walker, &blob, leaf);
	if (blob.kind == BLOB_INTERPRETER &&
	    step_interpreted(walker, &caller, walker->sample->bytecode_pointer)) {
		enum walk_status status = try_callers(walker, &caller, 1, false);

		if (status != WALK_INVALID)
			return status;
		g_array_set_size(walker->positions, 0);
	}
	return walk_stub_leaf(walker, &blob, leaf);
}

/* Adds the native frames from `leaf` on. Returns the frame at which their CFI ends. */
static struct registers add_native_frames(struct walker *walker, struct registers leaf)
{
	const struct raw_stack *raw = walker->raw;
	struct cfi_frame frame = {leaf.pc,	 leaf.sp, leaf.fp,
				  get_copy(raw), raw->sp, raw->copied_bytes};

	if (leaf.sp != raw->sp) {
		frame.copy = (const uint8_t *)&raw->frames[1];
		frame.copy_start = leaf.sp;
		frame.copy_bytes = (uint64_t)(get_copy(raw) - frame.copy);
	}
	/* Subtract 1, because a return address can belong to the next function. */
	for (uint64_t pc = frame.pc, count = 0; pc && count < MAX_NATIVE_FRAMES;
	     pc = frame.pc - 1, count++) {
		stack_builder_add_native(walker->builder, pc);
		if (!cfi_unwind_step(&frame, &walker->builder->process->space, pc) ||
		    hotspot_code_contains(walker->vm, frame.pc))
			break;
	}
	return (struct registers){frame.pc, frame.sp, frame.fp};
}

static enum walk_status walk_native_leaf(struct walker *walker, struct registers leaf)
{
	const struct hotspot_sample *sample = walker->sample;
	struct registers caller = add_native_frames(walker, leaf);
	struct hotspot_blob blob;

	if (sample->anchor_sp)
		caller = resolve_anchor(walker,
					(struct registers){sample->anchor_pc, sample->anchor_sp,
							   sample->anchor_fp});
	else if (!hotspot_code_contains(walker->vm, caller.pc) && !sample->stack_base)
		return WALK_AT_ROOT; /* not a Java thread */
	if (sample->pending_monitor)
		stack_builder_add_placeholder(walker->builder, JAVA_MONITOR_FRAME, ORIGIN_SYSTEM);
	if (find_sampled_blob(walker, caller.pc, &blob) && blob.kind == BLOB_STUB)
		add_stub_frame(walker, &blob);
	if (sample->anchor_sp)
		return walk_callers(walker, caller, false);
	return try_callers(walker, &caller, 1, true);
}

/* A thread that waits for a monitor has already advanced past the instruction. */
static void rewind_to_monitor_entry(struct hotspot_vm *vm, struct hotspot_position *position)
{
	enum { MONITORENTER = 0xc2 };
	uint64_t address = position->method.bytecodes + (uint64_t)position->bytecode_index;

	if (position->bytecode_index > 0 &&
	    hotspot_vm_read_integer(vm, address - 1, 1) == MONITORENTER)
		position->bytecode_index--;
}

static void add_java_frames(const struct walker *walker)
{
	for (guint i = 0; i < walker->positions->len; i++) {
		const struct hotspot_position *position =
			&g_array_index(walker->positions, struct hotspot_position, i);
		struct hotspot_name name =
			hotspot_names_find(walker->vm, walker->builder->process->symbolizer->stacks,
					   position, walker->sample->unload_count);

		if (!name.is_generated)
			stack_builder_add_frame(walker->builder, name.function, name.line);
		if (i < walker->approximate_count)
			walker->builder->approximate_count = walker->builder->frames->len;
	}
}

void hotspot_stack_symbolize(struct stack_builder *builder)
{
	const struct raw_stack *raw = builder->raw;
	const struct hotspot_sample *sample = (const struct hotspot_sample *)raw->top_words;
	g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(struct hotspot_position));
	struct walker walker = {builder->process->runtime_state, builder, raw, sample, positions};
	struct registers leaf = {raw->frames[0].pc, sample->leaf_sp, raw->fp};

	hotspot_vm_expire_cache(walker.vm, builder->now_ns);
	enum walk_status status = hotspot_code_contains(walker.vm, leaf.pc)
					  ? walk_leaf(&walker, leaf)
					  : walk_native_leaf(&walker, leaf);

	if (positions->len && sample->pending_monitor)
		rewind_to_monitor_entry(walker.vm, (struct hotspot_position *)positions->data);
	add_java_frames(&walker);
	if (status == WALK_TRUNCATED)
		stack_builder_add_placeholder(builder, "(cut)", ORIGIN_SYSTEM);
	else if (status == WALK_INVALID)
		stack_builder_add_frame(builder, NULL, 0);
}
