/* Takes the kernel's verification of programs out of bpf_object__load(), which verifies every
 * program, one after another. A deferred program is verified on its own thread, and only if it is
 * used.
 *
 * libbpf relocates the program and loads an empty one in its place. The real one later takes over
 * that descriptor, so libbpf's attach functions apply to it. */
#pragma once

#include <bpf/libbpf.h>
#include <stdbool.h>
#include <stdint.h>

struct deferred_loader;

/* Applies to the programs, except iterators, of objects that are opened before
 * deferred_loader_free(). One loader can exist at a time. */
struct deferred_loader *deferred_loader_new(bool prints_log);
void deferred_loader_free(struct deferred_loader *loader);

/* Call between opening and loading `object`. Omits a program whose target the kernel lacks. */
void deferred_loader_prepare_object(struct bpf_object *object);
/* Returns the id of the program's attach target in the kernel's BTF, or 0. */
uint32_t deferred_loader_get_btf_id(struct deferred_loader *loader,
				    const struct bpf_program *program);
/* Starts verification now or, if libbpf has yet to relocate `program`, as soon as it has. */
void deferred_loader_start(struct deferred_loader *loader, const struct bpf_program *program);
/* Starts verification if necessary, and waits for it. Sets errno if the kernel refused `program`.
 */
bool deferred_loader_finish(struct deferred_loader *loader, const struct bpf_program *program);
/* Waits for every verification that has started. */
void deferred_loader_join_threads(struct deferred_loader *loader);
