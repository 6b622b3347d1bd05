#include "cli/commands.h"
#include "cli/http.h"
#include "cli/flight_recorder.h"
#include "cli/session.h"
#include "cli/stderr_queue.h"
#include "report/prometheus.h"
#include "util/cgroup_path.h"
#include "util/clock.h"

#include <sys/mman.h>
#include <unistd.h>

enum { KEY_LISTEN = FIRST_COMMAND_KEY, KEY_WINDOW, KEY_RECORD_ON, KEY_RECORD_DIR, KEY_MAX_SIZE };
enum { MIN_LIMIT_BYTES = 256 << 10, MAX_STACK_TABLE_BYTES = 32 << 20 };

struct server {
	const char *address;
	uint64_t window_ns;
	struct flight_recorder flight_recorder;
	GHashTable *cgroups; /* by pid, read while the process lives */
	GMutex lock;	     /* for the fields below, which the HTTP thread uses too */
	struct prometheus *metrics;
	bool has_metrics;
	GBytes *pprof; /* or NULL */
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct options *options = state->input;
	struct server *server = options->command_options;

	switch (key) {
	case KEY_LISTEN:
		server->address = g_strstrip(argument);
		return 0;
	case KEY_WINDOW:
		server->window_ns = options_parse_duration(state, "--window", argument, NS_PER_S);
		return 0;
	case KEY_RECORD_ON:
		server->flight_recorder.threshold_ns =
			options_parse_duration(state, "--record-on", argument, 0);
		return 0;
	case KEY_RECORD_DIR:
		server->flight_recorder.directory = argument;
		return 0;
	case KEY_MAX_SIZE:
		if (!parse_size(argument, &server->flight_recorder.limit_bytes) ||
		    server->flight_recorder.limit_bytes < MIN_LIMIT_BYTES)
			argp_error(state,
				   "--max-size: '%s' is not a size of 256K or more, such as 100M",
				   argument);
		return 0;
	case ARGP_KEY_SUCCESS:
		if (options->command)
			argp_error(
				state,
				"serve follows running processes: give -p PID, --name or --cgroup");
		return 0;
	default:
		return options_parse_common(key, argument, state, 0, 0);
	}
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			{.doc = "The server:", .group = -2},
			{"listen", KEY_LISTEN, "ADDR:PORT", 0,
			 "Where to serve /metrics and /pprof (127.0.0.1:9477)", 0},
			{"window", KEY_WINDOW, "DURATION", 0,
			 "The interval that /pprof covers (10s)", 0},
			{"record-on", KEY_RECORD_ON, "DURATION", 0,
			 "Save a recording around each stall this long", 0},
			{"record-dir", KEY_RECORD_DIR, "DIR", 0,
			 "Save them here (/var/lib/looplat)", 0},
			{"max-size", KEY_MAX_SIZE, "SIZE", 0,
			 "Delete the oldest to keep within this (100M)", 0},
			{0},
		},
	.parser = parse_option,
	.args_doc = "-p PID\n--name NAME\n--cgroup PATH",
	.doc = "Export Prometheus metrics, and follow processes as they come and go.",
	.children = (const struct argp_child[]){{.argp = &target_options},
						{.argp = &rule_options},
						{.argp = &hint_options},
						{.argp = &attribution_options},
						{0}},
};

static void handle_event(void *context, const struct event *event)
{
	struct server *server = context;

	if (event->kind == EVENT_THREAD && !event->identity.has_exited &&
	    !event->identity.is_pool) {
		char *path = cgroup_path_read(event->pid);

		if (path)
			g_hash_table_insert(server->cgroups, GUINT_TO_POINTER(event->pid), path);
	}
	if (server->flight_recorder.threshold_ns)
		flight_recorder_handle_event(&server->flight_recorder, event);
}

static GBytes *render_metrics(void *context, const char *client)
{
	struct server *server = context;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);

	return server->has_metrics ? prometheus_render(server->metrics, client, get_monotonic_ns())
				   : NULL;
}

static GBytes *render_pprof(void *context, const char *client)
{
	struct server *server = context;
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);

	return server->pprof ? g_bytes_ref(server->pprof) : NULL;
}

static const struct http_page pages[] = {
	{"/metrics", "text/plain; version=0.0.4", render_metrics},
	{"/pprof", "application/octet-stream", render_pprof},
	{0},
};

/* Returns NULL on failure. It uses a memfd because pprof_write_report() needs a descriptor. */
static GBytes *build_pprof(const struct result *result)
{
	FILE *file = fdopen(memfd_create("pprof", MFD_CLOEXEC), "w");

	if (!file)
		return NULL;
	pprof_write_report(file, result);
	fflush(file);
	g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(fileno(file), FALSE, NULL);

	fclose(file);
	return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
}

static gboolean has_no_threads(void *pid, void *cgroup, void *analyzer)
{
	const GPtrArray *threads = ((struct analyzer *)analyzer)->threads;

	for (guint i = 0; i < threads->len; i++)
		if (((const struct thread_state *)threads->pdata[i])->pid == GPOINTER_TO_UINT(pid))
			return FALSE;
	return TRUE;
}

/* An `elapsed_share` of 1 ends the window. */
static void publish_pages(struct server *server, struct analyzer *analyzer, double elapsed_share)
{
	const struct flight_recorder *flight_recorder = &server->flight_recorder;
	bool ends_window = elapsed_share >= 1;
	struct result result;
	struct prometheus_update update = {&result, elapsed_share, server->cgroups,
					   flight_recorder->threshold_ns ? &flight_recorder->stats
									 : NULL};

	result_init(&result, analyzer);
	GBytes *pprof = ends_window || !server->pprof ? build_pprof(&result) : NULL;

	g_mutex_lock(&server->lock);
	prometheus_apply_update(server->metrics, &update);
	server->has_metrics = true;
	if (pprof) {
		g_bytes_unref(server->pprof);
		server->pprof = pprof;
	}
	g_mutex_unlock(&server->lock);
	result_clear(&result);
	if (!ends_window)
		return;
	analyzer_restart(analyzer);
	g_hash_table_foreach_remove(server->cgroups, has_no_threads, analyzer);
}

/* A window ends at the tick that is nearest to `window_ns`. */
static double get_elapsed_share(const struct server *server, const struct analyzer *analyzer)
{
	uint64_t elapsed_ns = analyzer->now_ns - analyzer->begin_ns;
	uint64_t window_ns = MAX(server->window_ns, NS_PER_S);

	return elapsed_ns + NS_PER_S / 2 >= window_ns ? 1 : compute_ratio(elapsed_ns, window_ns);
}

/* The stack table only grows during a capture. Returns true if the capture must be restarted to
 * free it, and false if the capture has ended. */
static bool run_capture(struct server *server, struct session *session)
{
	struct analyzer *analyzer = &session->analyzer;
	uint64_t published_ns = analyzer->now_ns;

	publish_pages(server, analyzer, 0);
	if (!session->options->is_quiet)
		fprintf(stderr, "looplat: watching, and serving on %s\n", server->address);
	while (capture_step(session->capture, -1)) {
		if (analyzer->now_ns == published_ns)
			continue;
		published_ns = analyzer->now_ns;
		if (stack_table_get_size(session->stacks) > MAX_STACK_TABLE_BYTES ||
		    stack_table_is_full(session->stacks))
			return true;
		publish_pages(server, analyzer, get_elapsed_share(server, analyzer));
	}
	return false;
}

/* The next capture must neither fail on a pid that has exited, nor follow its next owner. */
static void remove_exited_pids(GArray *pids, const struct capture *capture)
{
	for (guint i = pids ? pids->len : 0; i--;)
		if (!capture_follows_task(capture, g_array_index(pids, uint32_t, i)))
			g_array_remove_index(pids, i);
}

static bool serve_one_capture(struct server *server, struct options *options, GError **error)
{
	struct flight_recorder *flight_recorder = &server->flight_recorder;
	struct session session;

	session_init(&session, options);
	session.extra_sink = (struct event_sink){handle_event, server};
	session.analyzer.options.on_stall =
		flight_recorder->threshold_ns ? flight_recorder_handle_stall : NULL;
	session.analyzer.options.context = flight_recorder;
	bool should_restart = (!flight_recorder->threshold_ns ||
			       flight_recorder_open(flight_recorder, session.stacks, error)) &&
			      session_start(&session, STDOUT_FILENO, error) &&
			      run_capture(server, &session);

	if (session.capture)
		capture_finish(session.capture, NULL);
	if (should_restart) {
		publish_pages(server, &session.analyzer, 1);
		remove_exited_pids(options->capture.selection.pids, session.capture);
	}
	if (flight_recorder->rolling_path)
		flight_recorder_close(flight_recorder);
	session_clear(&session);
	return should_restart;
}

int command_serve(int argc, char **argv)
{
	struct server server = {
		.address = "127.0.0.1:9477",
		.window_ns = 10 * NS_PER_S,
		.flight_recorder = {.limit_bytes = 100 << 20, .directory = "/var/lib/looplat"},
		.metrics = prometheus_new(),
		.cgroups = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	struct options options = {.command_options = &server};
	struct selection *selection = &options.capture.selection;
	g_autoptr(GError) error = NULL;

	options_parse(&argp, argc, argv, &options);
	selection->may_be_empty = selection->name || selection->cgroup;
	options.capture.creates_files = server.flight_recorder.threshold_ns;
	options_lower_budget(&options, server.flight_recorder.threshold_ns);
	cgroup_path_enter_init_namespace();
	struct http_server *http = stderr_queue_start(&error)
					   ? http_start(server.address, pages, &server, &error)
					   : NULL;

	while (http && serve_one_capture(&server, &options, &error))
		;
	g_clear_pointer(&http, http_stop);
	g_bytes_unref(server.pprof);
	g_hash_table_unref(server.cgroups);
	prometheus_free(server.metrics);
	options_clear(&options);
	return error ? command_print_error(error) : EXIT_OK;
}
