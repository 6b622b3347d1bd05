#pragma once

/* Embeds the file at `path` as the string `name`. `path` is relative to the source root, and the
 * Makefile must list the dependency. */
#define EMBED_TEXT(name, path)                                                                  \
	__asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
	extern __attribute__((visibility("hidden")))                                            \
	const char name[] /* NOLINT(bugprone-macro-parentheses) */
