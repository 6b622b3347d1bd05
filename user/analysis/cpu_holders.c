#include "analysis/cpu_holders.h"

enum { MAX_HOLDER_COUNT = 32 };

void cpu_holders_add(GArray *holders, const struct cpu_holder_event *holder)
{
	struct cpu_holder_share sum = {holder->name, holder->pid, holder->wait_ns};
	guint index = 0;

	for (guint i = 0; i < holders->len; i++) {
		const struct cpu_holder_share *share = &g_array_index(holders, typeof(sum), i);

		if (share->name == sum.name) {
			sum.wait_ns += share->wait_ns;
			sum.pid = share->pid == sum.pid ? sum.pid : 0;
			g_array_remove_index(holders, i);
			break;
		}
	}
	g_array_set_size(holders, MIN(holders->len, MAX_HOLDER_COUNT - 1));
	while (index < holders->len &&
	       g_array_index(holders, typeof(sum), index).wait_ns >= sum.wait_ns)
		index++;
	g_array_insert_val(holders, index, sum);
}
