#include "unit.h"

#include "symbols/unwind_rule.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	uint8_t code[128];
};

/* `expected` is "base+offset pc_offset fp_offset", or "" if no rule can be inferred. */
static void assert_rule(struct instruction (*decode)(const uint8_t *), const void *code,
			size_t size, size_t start, const char *expected)
{
	struct image image = {
		{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		 .e_phoff = sizeof(Elf64_Ehdr),
		 .e_phentsize = sizeof(Elf64_Phdr),
		 .e_phnum = 1},
		{PT_LOAD, .p_filesz = sizeof(image)}};
	int fd = memfd_create("image", 0);
	struct unwind_rule rule;
	g_autofree char *actual = NULL;

	memcpy(image.code, code, size);
	assert_int_equal(write(fd, &image, sizeof(image)), sizeof(image));
	struct elf_file *file = elf_file_open(fd, -1, &(const char *){NULL});

	if (unwind_rule_infer(file, offsetof(struct image, code) + start, decode, &rule))
		actual = g_strdup_printf("%s+%ld %ld %ld",
					 rule.cfa_base == REGISTER_SP ? "sp" : "fp", rule.offset,
					 rule.pc_offset, rule.fp_offset);
	assert_string_equal(actual ?: "", expected);
	elf_file_free(file);
}

static void test_x86_64(void **state)
{
	static const char code[] = "\x55"			/*  0: push rbp */
				   "\x41\x54"			/*  1: push r12 */
				   "\x48\x83\xec\x18"		/*  3: sub rsp, 24 */
				   "\xc7\x44\x24\x08\xc3\0\0\0" /*  7: mov dword [rsp+8], 0xc3 */
				   "\x74\x06"			/* 15: je 23 */
				   "\xe8\0\0\0\0"     /* 17: call, which does not return */
				   "\xc3"	      /* 22: ret of another function */
				   "\x48\x83\xc4\x18" /* 23: add rsp, 24 */
				   "\x41\x5c"	      /* 27: pop r12 */
				   "\x5d"	      /* 29: pop rbp */
				   "\xeb\xf6"	      /* 30: jmp 22 */
				   "\x48\x29\xc4"     /* 32: sub rsp, rax */
				   "\xc9"	      /* 35: leave */
				   "\xc3"	      /* 36: ret */
				   "\xeb\xfe"	      /* 37: jmp 37 */
				   "\xff\xe0";	      /* 39: jmp rax */
	static const struct {
		size_t start;
		const char *expected;
	} cases[] = {{0, "sp+8 -8 0"},	{3, "sp+24 -8 -16"},  {7, "sp+48 -8 -16"},
		     {30, "sp+8 -8 0"}, {32, "fp+16 -8 -16"}, {37, ""},
		     {39, ""}};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_rule(x86_64_decode_instruction, code, sizeof(code), cases[i].start,
			    cases[i].expected);
}

static void test_arm64(void **state)
{
	static const uint32_t code[] = {
		0xd10083ff, /* sub sp, sp, #32 */
		0xa9017bfd, /* stp x29, x30, [sp, #16] */
		0x94000010, /* bl */
		0xa9417bfd, /* ldp x29, x30, [sp, #16] */
		0x910083ff, /* add sp, sp, #32 */
		0xd65f03c0, /* ret */
		0xf84107fe, /* ldr x30, [sp], #16 */
		0x17fffffe, /* b to the ret */
	};
	static const char *const expected[] = {"sp+0 0 0",     "sp+32 0 0", "sp+32 -8 -16",
					       "sp+32 -8 -16", "sp+32 0 0", "sp+0 0 0",
					       "sp+16 -16 0",  "sp+0 0 0"};

	for (size_t i = 0; i < G_N_ELEMENTS(code); i++)
		assert_rule(arm64_decode_instruction, code, sizeof(code), 4 * i, expected[i]);
}

static void test_arm64_frame_above_4_kb(void **state)
{
	static const uint32_t code[] = {
		0xd283c40c, /* mov x12, #7712 */
		0xa9407bfd, /* ldp x29, x30, [sp] */
		0x8b2c63ff, /* add sp, sp, x12 */
		0xd65f03c0, /* ret */
	};

	assert_rule(arm64_decode_instruction, code, sizeof(code), 0, "sp+7712 -7704 -7712");
	assert_rule(arm64_decode_instruction, code, sizeof(code), 4, "");
}

RUN_TESTS(cmocka_unit_test(test_x86_64), cmocka_unit_test(test_arm64),
	  cmocka_unit_test(test_arm64_frame_above_4_kb))
