#include "symbols/elf_section.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_MINI_DEBUG_BYTES = 128 << 20, MAX_BUILD_ID_BYTES = 64 };

Elf *elf_open_descriptor(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

Elf_Scn *elf_find_section_by_type(Elf *elf, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type &&
		    header->sh_size <= MAX_SECTION_BYTES)
			return section;
	return NULL;
}

Elf_Scn *elf_find_section_by_name(Elf *elf, const char *name)
{
	GElf_Shdr header;
	size_t names_index;

	if (elf_getshdrstrndx(elf, &names_index))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_PROGBITS &&
		    header.sh_size <= MAX_SECTION_BYTES &&
		    !g_strcmp0(elf_strptr(elf, names_index, header.sh_name), name))
			return section;
	return NULL;
}

char *elf_format_build_id(const void *bytes, ssize_t size)
{
	GString *id = g_string_new(NULL);

	for (ssize_t i = 0; size <= MAX_BUILD_ID_BYTES && i < size; i++)
		g_string_append_printf(id, "%02x", ((const uint8_t *)bytes)[i]);
	return g_string_free(id, !id->len);
}

char *elf_get_build_id(Elf *elf)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	return elf_format_build_id(bytes, size);
}

static bool decompress_xz(const Elf_Data *data, int output_fd)
{
	lzma_stream stream = {.next_in = data->d_buf, .avail_in = data->d_size};
	lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_BYTES, 0);
	uint8_t buffer[64 << 10];

	while (status == LZMA_OK && stream.total_out < MAX_MINI_DEBUG_BYTES) {
		stream.next_out = buffer;
		stream.avail_out = sizeof(buffer);
		status = lzma_code(&stream, LZMA_FINISH);
		ssize_t size = stream.next_out - buffer;

		if (write(output_fd, buffer, (size_t)size) != size)
			status = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}

int elf_extract_mini_debug_info(Elf *elf)
{
	const Elf_Data *data = elf_getdata(elf_find_section_by_name(elf, ".gnu_debugdata"), NULL);
	int fd = data ? memfd_create("gnu_debugdata", MFD_CLOEXEC) : -1;

	if (fd < 0 || decompress_xz(data, fd))
		return fd;
	close(fd);
	return -1;
}
