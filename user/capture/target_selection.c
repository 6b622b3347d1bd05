#include "capture/target_selection.h"

#include "util/error.h"
#include "util/procfs.h"

#include <unistd.h>

enum { STAT_STATE, STAT_PARENT, STAT_THREADS = 17, STAT_FIELDS, COMM_CHARACTERS = 15 };

struct proc_entry {
	struct selected_process target;
	char name[COMM_CHARACTERS + 1];
	bool is_selected, is_listed;
	struct proc_entry *first_child, *next_sibling;
};

static struct proc_entry *read_proc_entry(uint32_t pid)
{
	g_autofree char *stat = procfs_read_file(pid, "stat");
	char *name_end = stat ? strrchr(stat, ')') : NULL;

	if (!name_end)
		return NULL;
	g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", STAT_FIELDS + 1);
	uint32_t thread_count = g_strv_length(fields) > STAT_THREADS
					? (uint32_t)g_ascii_strtoull(fields[STAT_THREADS], NULL, 10)
					: 0;

	if (!thread_count || (*fields[STAT_STATE] == 'Z' && thread_count == 1))
		return NULL;
	struct proc_entry *entry = g_new0(struct proc_entry, 1);

	*name_end = '\0';
	g_strlcpy(entry->name, strchr(stat, '(') + 1, sizeof(entry->name));
	entry->target = (struct selected_process){
		pid, (uint32_t)g_ascii_strtoull(fields[STAT_PARENT], NULL, 10), thread_count};
	return entry;
}

static struct proc_entry *find_entry(GHashTable *table, uint64_t pid)
{
	return g_hash_table_lookup(table, GUINT_TO_POINTER(pid));
}

static GHashTable *read_process_table(GPtrArray *entries)
{
	GHashTable *table = g_hash_table_new(NULL, NULL);
	g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);

	for (const char *name; proc && (name = g_dir_read_name(proc));) {
		uint32_t pid = (uint32_t)g_ascii_strtoull(name, NULL, 10);
		struct proc_entry *entry =
			pid && pid != (uint32_t)getpid() ? read_proc_entry(pid) : NULL;

		/* looplat's only child here is its watchdog. */
		if (entry && entry->target.parent_pid == (uint32_t)getpid())
			g_clear_pointer(&entry, g_free);
		if (entry) {
			g_ptr_array_add(entries, entry);
			g_hash_table_insert(table, GUINT_TO_POINTER(pid), entry);
		}
	}
	for (guint i = entries->len; i--;) {
		struct proc_entry *entry = entries->pdata[i],
				  *parent = find_entry(table, entry->target.parent_pid);

		if (parent) {
			entry->next_sibling = parent->first_child;
			parent->first_child = entry;
		}
	}
	return table;
}

/* `top -H` shows the thread ids, so a tid selects its process. */
static bool select_by_pid(GHashTable *table, uint32_t pid, GError **error)
{
	struct proc_entry *entry = NULL;
	uint64_t tgid;

	if (procfs_read_status_field(pid, "Tgid", 10, &tgid))
		entry = find_entry(table, tgid);
	if (!entry)
		return fail(error, "no such process: %u", pid);
	entry->is_selected = true;
	return true;
}

/* A program can change both its comm and its title, so the executable's name matches too. */
static bool has_name(const struct proc_entry *entry, const char *name)
{
	g_autofree char *title = procfs_read_file(entry->target.pid, "cmdline");

	if (!g_ascii_strncasecmp(entry->name, name, COMM_CHARACTERS) ||
	    (title && !g_ascii_strcasecmp(title, name)))
		return true;
	g_autofree char *path = procfs_read_link(entry->target.pid, "exe");
	char *file = path ? strrchr(path, '/') : NULL;

	if (file && g_str_has_suffix(file, " (deleted)"))
		*strrchr(file, ' ') = '\0';
	return file && !g_ascii_strcasecmp(file + 1, name);
}

static bool select_by_name(const GPtrArray *entries, const char *name, GError **error)
{
	bool has_match = false;

	for (guint i = 0; i < entries->len; i++) {
		struct proc_entry *entry = entries->pdata[i];

		if (has_name(entry, name))
			has_match = entry->is_selected = true;
	}
	return has_match || fail(error, "no process is named '%s'", name);
}

static guint select_cgroup_members(GHashTable *table, const char *directory)
{
	g_autofree char *path = g_build_filename(directory, "cgroup.procs", NULL);
	g_autofree char *text = NULL;
	guint count = 0;

	if (!g_file_get_contents(path, &text, NULL, NULL))
		return 0;
	for (char *cursor = text; g_ascii_isdigit(*cursor); cursor += *cursor == '\n') {
		struct proc_entry *entry = find_entry(table, g_ascii_strtoull(cursor, &cursor, 10));

		if (entry)
			count += entry->is_selected = true;
	}
	g_autoptr(GDir) children = g_dir_open(directory, 0, NULL);

	for (const char *name; children && (name = g_dir_read_name(children));) {
		g_autofree char *child = g_build_filename(directory, name, NULL);

		count += select_cgroup_members(table, child);
	}
	return count;
}

/* The path is a directory, or is relative to the hierarchy, as in /proc/PID/cgroup. */
static bool select_by_cgroup(GHashTable *table, const char *cgroup, GError **error)
{
	static const char *const roots[] = {"", "/sys/fs/cgroup", "/sys/fs/cgroup/unified",
					    "/sys/fs/cgroup/cpu"};

	for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
		g_autofree char *directory = g_build_filename(roots[i], cgroup, NULL);
		g_autofree char *members = g_build_filename(directory, "cgroup.procs", NULL);

		if (g_file_test(members, G_FILE_TEST_EXISTS))
			return select_cgroup_members(table, directory) ||
			       fail(error, "cgroup %s has no processes", cgroup);
	}
	return fail(error, "no such cgroup: %s", cgroup);
}

static bool has_selected_ancestor(GHashTable *table, const struct proc_entry *entry)
{
	/* The table is not a snapshot, so reused pids could make a cycle. */
	for (guint steps = g_hash_table_size(table);
	     steps && (entry = find_entry(table, entry->target.parent_pid)); steps--)
		if (entry->is_selected)
			return true;
	return false;
}

static void append_process_tree(GArray *targets, GHashTable *table, struct proc_entry *root)
{
	guint next = targets->len;

	for (g_array_append_val(targets, root->target); next < targets->len; next++) {
		struct selected_process *target =
			&g_array_index(targets, struct selected_process, next);
		struct proc_entry *entry = find_entry(table, target->pid);

		entry->is_listed = true;
		if (entry->is_selected)
			target->parent_pid = 0;
		for (struct proc_entry *child = entry->first_child; child;
		     child = child->next_sibling)
			if (!child->is_listed)
				g_array_append_val(targets, child->target);
	}
}

GArray *selection_find_processes(const struct selection *selection, GError **error)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) table = read_process_table(entries);

	for (guint i = 0; selection->pids && i < selection->pids->len; i++)
		if (!select_by_pid(table, g_array_index(selection->pids, uint32_t, i), error))
			return NULL;
	GError **match_error = selection->may_be_empty ? NULL : error;

	if (selection->name && !select_by_name(entries, selection->name, match_error) &&
	    !selection->may_be_empty)
		return NULL;
	if (selection->cgroup && !select_by_cgroup(table, selection->cgroup, match_error) &&
	    !selection->may_be_empty)
		return NULL;
	GArray *targets = g_array_new(FALSE, FALSE, sizeof(struct selected_process));

	for (guint i = 0; i < entries->len; i++) {
		struct proc_entry *entry = entries->pdata[i];

		if (entry->is_selected && !has_selected_ancestor(table, entry))
			append_process_tree(targets, table, entry);
	}
	return targets;
}
