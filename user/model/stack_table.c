#include "model/stack_table.h"

#include "util/string_util.h"
#include "util/url.h"

#include <glib.h>

/* About 10 MB. */
enum { MAX_FRAME_COUNT = 200000, FRAMES_PER_BLOCK = 2048 };

struct stack_table {
	GHashTable *texts;
	size_t text_bytes;
	GHashTable *functions;
	GHashTable *frames;
	GHashTable *calls;
	GHashTable *label_sets;
	GPtrArray *blocks;
};

static guint combine_hashes(uintptr_t first, uintptr_t second, uint32_t third)
{
	return (guint)(((first * 31 + second) * 31 + third) * 0x9e3779b97f4a7c15ULL >> 32);
}

static guint hash_function(const void *key)
{
	const struct function *function = key;

	return combine_hashes((uintptr_t)function->name, (uintptr_t)function->file, function->line);
}

static gboolean equal_functions(const void *first, const void *second)
{
	const struct function *a = first, *b = second;

	return a->name == b->name && a->file == b->file && a->line == b->line;
}

static guint hash_frame(const void *key)
{
	const struct stack *frame = key;

	return combine_hashes((uintptr_t)frame->caller, (uintptr_t)frame->function, frame->line);
}

static gboolean equal_frames(const void *first, const void *second)
{
	const struct stack *a = first, *b = second;

	return a->caller == b->caller && a->function == b->function && a->line == b->line &&
	       a->is_forwarding == b->is_forwarding && a->is_async == b->is_async &&
	       a->is_approximate == b->is_approximate;
}

static guint hash_call(const void *key)
{
	const struct blocking_call *call = key;

	return combine_hashes((uintptr_t)call->syscall, (uintptr_t)call->path, (uint32_t)call->fd);
}

static gboolean equal_calls(const void *first, const void *second)
{
	const struct blocking_call *a = first, *b = second;

	return a->syscall == b->syscall && a->path == b->path && a->fd == b->fd &&
	       a->reason == b->reason && a->target == b->target;
}

static guint hash_label_set(const void *key)
{
	const struct label_set *labels = key;

	return combine_hashes((uintptr_t)labels->next, (uintptr_t)labels->value, 0);
}

static gboolean equal_label_sets(const void *first, const void *second)
{
	return !memcmp(first, second, sizeof(struct label_set));
}

static void *intern_copy(GHashTable *set, const void *key, size_t size)
{
	void *copy = g_hash_table_lookup(set, key);

	if (!copy) {
		copy = g_memdup2(key, size);
		g_hash_table_add(set, copy);
	}
	return copy;
}

struct stack_table *stack_table_new(void)
{
	struct stack_table *table = g_new(struct stack_table, 1);

	table->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	table->text_bytes = 0;
	table->functions = g_hash_table_new_full(hash_function, equal_functions, g_free, NULL);
	table->frames = g_hash_table_new(hash_frame, equal_frames);
	table->calls = g_hash_table_new_full(hash_call, equal_calls, g_free, NULL);
	table->label_sets = g_hash_table_new_full(hash_label_set, equal_label_sets, g_free, NULL);
	table->blocks = g_ptr_array_new_with_free_func(g_free);
	return table;
}

void stack_table_free(struct stack_table *table)
{
	g_ptr_array_unref(table->blocks);
	g_hash_table_unref(table->label_sets);
	g_hash_table_unref(table->calls);
	g_hash_table_unref(table->frames);
	g_hash_table_unref(table->functions);
	g_hash_table_unref(table->texts);
	g_free(table);
}

const char *stack_table_intern_text(struct stack_table *table, const char *untrusted)
{
	/* Most strings need no sanitizing and are already interned. */
	const char *known = untrusted ? g_hash_table_lookup(table->texts, untrusted) : NULL;

	if (known || !untrusted)
		return known;
	g_autofree char *text = sanitize_text(untrusted);

	known = g_hash_table_lookup(table->texts, text);
	if (!known) {
		table->text_bytes += strlen(text) + 4 * sizeof(void *);
		g_hash_table_add(table->texts, (void *)(known = g_strdup(text)));
	}
	return known;
}

size_t stack_table_get_size(const struct stack_table *table)
{
	return table->text_bytes + g_hash_table_size(table->functions) * sizeof(struct function) +
	       g_hash_table_size(table->calls) * sizeof(struct blocking_call) +
	       g_hash_table_size(table->label_sets) * sizeof(struct label_set);
}

static const char *intern_location(struct stack_table *table, const char *location)
{
	g_autofree char *redacted = location ? redact_location(location) : NULL;

	return stack_table_intern_text(table, redacted);
}

const struct function *stack_table_intern_function(struct stack_table *table,
						   const struct function *function)
{
	struct function key = *function;

	key.name = stack_table_intern_text(table, function->name);
	key.file = intern_location(table, function->file);
	key.module = intern_location(table, function->module);
	key.id = g_hash_table_size(table->functions);
	key.marked_async = NULL;
	return intern_copy(table->functions, &key, sizeof(key));
}

const struct blocking_call *stack_table_intern_call(struct stack_table *table,
						    const struct blocking_call *call)
{
	struct blocking_call key = *call;

	key.syscall = stack_table_intern_text(table, call->syscall);
	key.path = stack_table_intern_text(table, call->path);
	key.fd = key.target && !key.path ? key.fd : -1;
	return intern_copy(table->calls, &key, sizeof(key));
}

const struct label_set *stack_table_add_label(struct stack_table *table,
					      const struct label_set *labels, const char *key,
					      const char *value)
{
	struct label_set head = {labels, stack_table_intern_text(table, key),
				 stack_table_intern_text(table, value)};
	int order = labels ? g_strcmp0(head.key, labels->key) : -1;

	if (order == 0)
		head.next = labels->next;
	else if (order > 0)
		head = (struct label_set){stack_table_add_label(table, labels->next, key, value),
					  labels->key, labels->value};
	return intern_copy(table->label_sets, &head, sizeof(head));
}

static void mark_async(struct stack_table *table, struct function *function)
{
	g_autofree char *name = g_strconcat("async ", function->name, NULL);
	struct function copy = *function;

	copy.name = name;
	function->marked_async = stack_table_intern_function(table, &copy);
}

const struct stack *stack_table_intern_frame(struct stack_table *table, const struct stack *key)
{
	struct stack *frame = g_hash_table_lookup(table->frames, key);

	if (frame)
		return frame;
	if (key->is_async && !key->function->marked_async)
		mark_async(table, (struct function *)key->function);
	guint slot = g_hash_table_size(table->frames) % FRAMES_PER_BLOCK;

	if (!slot)
		g_ptr_array_add(table->blocks, g_new(struct stack, FRAMES_PER_BLOCK));
	frame = (struct stack *)table->blocks->pdata[table->blocks->len - 1] + slot;
	*frame = *key;
	frame->id = g_hash_table_size(table->frames);
	g_hash_table_add(table->frames, frame);
	return frame;
}

bool stack_table_is_full(const struct stack_table *table)
{
	return g_hash_table_size(table->frames) >= MAX_FRAME_COUNT;
}
