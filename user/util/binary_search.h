/* Searches of ordered data for the last element that is not greater than a key. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns the first index in [0, `count`] for which `is_before` is false, as std::partition_point
 * does. `is_before` must be true for a prefix of the indices. If it is not, as with corrupt input,
 * the result is arbitrary, but it is 0 or follows an index for which `is_before` was true. */
static inline size_t find_partition_point(size_t count, const void *data, uint64_t key,
					  bool (*is_before)(const void *data, size_t index,
							    uint64_t key))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (is_before(data, middle, key))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static inline int address_tree_compare(const void *first, const void *second, void *unused)
{
	return ((uintptr_t)first > (uintptr_t)second) - ((uintptr_t)first < (uintptr_t)second);
}

/* Returns a tree whose keys are addresses, cast to pointers. */
static inline GTree *address_tree_new(GDestroyNotify free_value)
{
	return g_tree_new_full(address_tree_compare, NULL, NULL, free_value);
}

/* Returns the node with the greatest key that is at most `address`, or NULL. */
static inline GTreeNode *address_tree_find_floor(GTree *tree, uint64_t address)
{
	GTreeNode *next = g_tree_upper_bound(tree, (void *)address);

	return next ? g_tree_node_previous(next) : g_tree_node_last(tree);
}
