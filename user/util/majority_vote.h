/* Boyer and Moore's majority vote, weighted. If one value has most of the weight, it is the leader
 * at the end. */
#pragma once

#include <stdint.h>

/* All zero is empty. */
struct majority_vote {
	uintptr_t leader;
	uint64_t lead;
};

static inline void majority_vote_add(struct majority_vote *vote, uintptr_t value, uint64_t weight)
{
	if (value == vote->leader)
		vote->lead += weight;
	else if (weight <= vote->lead)
		vote->lead -= weight;
	else
		*vote = (struct majority_vote){value, weight - vote->lead};
}
