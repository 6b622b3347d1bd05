#include "capture/suspension.h"

#include "capture/signals.h"

void suspension_stop_until_continued(struct process_table *table)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->processes);
	g_autoptr(GPtrArray) attachments = g_ptr_array_new();

	for (const GList *item = processes; item; item = item->next)
		uprobe_manager_suspend(table, item->data, attachments);
	if (attachments->len)
		symbolizer_emit_note(&table->symbolizer, 0,
				     "looplat was suspended, and had no uprobes during that time.");
	attachment_detach_all(attachments);
	signals_set_stop_blocked(false);
	signals_set_stop_blocked(true);
	for (const GList *item = processes; item; item = item->next)
		uprobe_manager_resume(table, item->data);
}

void suspension_detach_permanently(struct process_table *table)
{
	g_autoptr(GList) processes = g_hash_table_get_values(table->processes);
	g_autoptr(GPtrArray) attachments = g_ptr_array_new();

	for (const GList *item = processes; item; item = item->next)
		uprobe_manager_move_attachments(&((struct tracked_process *)item->data)->uprobes,
						attachments);
	attachment_detach_all_async(attachments);
	signals_set_stop_blocked(false);
}
