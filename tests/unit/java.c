#include "rules/frame_rules.h"

#include "model/java_library.h"
#include "rules/packages.h"
#include "rules/runtime_advice.h"
#include "runtime/hotspot/hotspot_vm.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

static void append_number(GByteArray *stream, uint32_t value, uint32_t bias)
{
	uint32_t low_count = 192 - bias;

	for (int i = 0; i < 4 && value >= low_count; i++) {
		value -= low_count;
		g_byte_array_append(stream, &(uint8_t){192 + value % 64}, 1);
		value /= 64;
	}
	g_byte_array_append(stream, &(uint8_t){value + bias}, 1);
}

/* The stream is longer than a block of the cache, so numbers cross blocks. */
static void test_stream_numbers_round_trip(void **state)
{
	for (uint32_t bias = 0; bias <= 1; bias++) {
		g_autoptr(GByteArray) stream = g_byte_array_new();
		struct hotspot_vm *vm = hotspot_vm_new(memfd_create("target", 0));
		uint32_t values[ROUNDS];
		uint64_t address = 0;

		vm->version = bias ? 21 : 17;
		for (int i = 0; i < ROUNDS; i++) {
			values[i] = g_random_int() >> g_random_int_range(0, 32);
			append_number(stream, values[i], bias);
		}
		assert_int_equal(ftruncate(vm->memory_fd, 1 << 16), 0);
		assert_int_equal(write(vm->memory_fd, stream->data, stream->len), stream->len);
		for (int i = 0; i < ROUNDS; i++)
			assert_int_equal(hotspot_vm_read_stream_number(vm, &address), values[i]);
		assert_int_equal(address, stream->len);
		close(vm->memory_fd);
		hotspot_vm_free(vm);
	}
}

static void test_functions_have_origin_package_and_cause(void **state)
{
	static const struct {
		const char *file, *name, *package;
		enum origin origin;
		enum cause cause;
	} cases[] = {
		{"java/lang/Object.java", "Object.wait0", NULL, ORIGIN_RUNTIME, CAUSE_LOCK},
		{"java/lang/Thread.java", "Thread.sleepNanos0", NULL, ORIGIN_RUNTIME, CAUSE_SLEEP},
		{"java/util/concurrent/CompletableFuture.java", "CompletableFuture.join", NULL,
		 ORIGIN_RUNTIME, CAUSE_LOCK},
		{"java/util/concurrent/CompletableFuture.java", "CompletableFuture.getNow", NULL,
		 ORIGIN_RUNTIME, CAUSE_CPU},
		{"java/util/regex/Pattern.java", "Pattern.compile", NULL, ORIGIN_RUNTIME,
		 CAUSE_CPU},
		{"java/util/regex/Pattern.java", "Pattern$Loop.match", NULL, ORIGIN_RUNTIME,
		 CAUSE_REGEX},
		{"java/net/InetAddress.java", "InetAddress.getAllByName", NULL, ORIGIN_RUNTIME,
		 CAUSE_SYNC_IO},
		{"io/grpc/netty/shaded/io/netty/util/Recycler.java", "Recycler.get", "netty",
		 ORIGIN_LIBRARY, CAUSE_CPU},
		{"reactor/core/publisher/Mono.java", "Mono.map", "reactor", ORIGIN_LIBRARY,
		 CAUSE_CPU},
		{"com/example/java/lang/Thread.java", "Thread.sleep", NULL, ORIGIN_APP, CAUSE_CPU},
	};
	struct stack_table *stacks = stack_table_new();

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct function function = {cases[i].name, cases[i].file,
					    .origin = java_library_get_origin(cases[i].file)};
		g_autofree char *package = package_find_name(cases[i].file);

		assert_int_equal(function.origin, cases[i].origin);
		assert_string_equal(package ?: "", cases[i].package ?: "");
		assert_int_equal(frame_rules_annotate(stacks, &function).cause, cases[i].cause);
	}
	stack_table_free(stacks);
}

static void test_advice_follows_loop_library(void **state)
{
	assert_non_null(strstr(
		runtime_advice_find_by_file("reactor/netty/channel/ChannelOperationsHandler.java")
			->thread,
		"boundedElastic"));
	assert_non_null(
		strstr(runtime_advice_find_by_file("io/vertx/core/impl/ContextImpl.java")->thread,
		       "executeBlocking"));
	assert_string_equal(runtime_advice_find_generic("java")->thread, "an executor");
}

RUN_TESTS(cmocka_unit_test(test_stream_numbers_round_trip),
	  cmocka_unit_test(test_functions_have_origin_package_and_cause),
	  cmocka_unit_test(test_advice_follows_loop_library))
