/* A Node-API addon that sleeps, computes or waits for a lock on the loop. The few declarations that
 * it needs are here, so that it builds without Node's headers. */
#include <semaphore.h>
#include <stddef.h>
#include <time.h>

typedef void *(*callback)(void *env, void *info);

int napi_create_function(void *env, const char *name, size_t length, callback call, void *data,
			 void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
int napi_create_string_utf8(void *env, const char *text, size_t length, void **result);
int napi_create_async_work(void *env, void *resource, void *name, void (*execute)(void *, void *),
			   void (*complete)(void *, int, void *), void *data, void **result);
int napi_queue_async_work(void *env, void *work);

static void *sleep_50_ms(void *env, void *info)
{
	nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
	return NULL;
}

static void *spin(void *env, void *info)
{
	for (volatile long i = 0; i < 60000000; i++)
		;
	return NULL;
}

static void do_nothing(void *env, void *data)
{
}

static void publish_result(void *env, int status, void *data)
{
	struct timespec deadline;
	sem_t semaphore;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_nsec += 50000000;
	deadline.tv_sec += deadline.tv_nsec / 1000000000;
	deadline.tv_nsec %= 1000000000;
	sem_init(&semaphore, 0, 0);
	sem_timedwait(&semaphore, &deadline);
}

static void *queue_work(void *env, void *info)
{
	void *name, *work;

	napi_create_string_utf8(env, "job", (size_t)-1, &name);
	napi_create_async_work(env, NULL, name, do_nothing, publish_result, NULL, &work);
	napi_queue_async_work(env, work);
	return NULL;
}

static void export_function(void *env, void *exports, const char *name, callback call)
{
	void *function;

	napi_create_function(env, name, (size_t)-1, call, NULL, &function);
	napi_set_named_property(env, exports, name, function);
}

void *napi_register_module_v1(void *env, void *exports)
{
	export_function(env, exports, "sleep_50_ms", sleep_50_ms);
	export_function(env, exports, "spin", spin);
	export_function(env, exports, "queue_work", queue_work);
	return exports;
}
