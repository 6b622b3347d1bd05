/* The parts of HotSpot's layout that the kernel side needs. */
#pragma once

#include "bpf/abi/types.h"

struct hotspot_unwind_layout {
	__u64 compile_id_address;   /* of the counter that numbers compilations, or 0 */
	__u64 unload_count_address; /* of the count of freed metaspace arenas, or 0 */
	/* Byte offsets in a JavaThread. */
	__u32 anchor_sp, anchor_pc, anchor_fp;
	__u32 stack_base;
	__u32 pending_monitor;
	__u32 padding;
};
_Static_assert(sizeof(struct hotspot_unwind_layout) == 40, "no padding");

/* The values that change before user space unwinds the copy of the stack. Each is 0 if unknown.
 * They replace raw_stack.top_words. */
struct hotspot_sample {
	/* The frame anchor: the last Java frame of a thread that is in the VM or in native code. */
	__u64 anchor_sp, anchor_pc, anchor_fp;
	__u64 stack_base;
	__u64 pending_monitor;	/* the monitor that the thread is waiting to enter */
	__u64 bytecode_pointer; /* the interpreter's register */
	/* If this is below raw_stack.sp, the memory at it replaces the frames after the first. */
	__u64 leaf_sp;
	__u32 compile_id; /* code with a higher id did not exist yet */
	__u32 unload_count;
} __attribute__((may_alias));

/* Of the native frames below the anchor, only this much is copied. */
enum { HOTSPOT_MAX_NATIVE_BYTES = 4096 };

enum { HEAP_PATH_MAX_REFERENCES = 6 };

/* Leads to a 64-bit field of an object that the garbage collector can move. */
struct heap_path {
	__u64 root;	      /* the address of an uncompressed reference, or 0 for no path */
	__u64 reference_base; /* this and the next two decode a reference in the heap */
	__u64 reference_mask;
	__u16 reference_shift;
	__u16 field_offset;				   /* in the last object */
	__u16 reference_offsets[HEAP_PATH_MAX_REFERENCES]; /* 0 ends the list */
};
_Static_assert(sizeof(struct heap_path) == 40, "no padding");

/* `word` is read at the reference's address. The result for a null reference is unreadable. */
static inline __u64 heap_path_decode_reference(const struct heap_path *path, __u64 word)
{
	return path->reference_base +
	       ((word & path->reference_mask) << (path->reference_shift & 63));
}
