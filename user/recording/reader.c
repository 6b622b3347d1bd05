#include "recording/reader.h"

#include "recording/decoder.h"
#include "util/error.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static const struct format_version *const formats[RECORDING_VERSION + 1] = {
	NULL, &format_v1, &format_v3, &format_v3, &format_v3};

static bool has_magic(const struct recording_header *header)
{
	return !memcmp(header->magic, RECORDING_MAGIC, sizeof(header->magic));
}

static bool read_header(FILE *file, const char *name, struct recording_header *header,
			GError **error)
{
	size_t size = fread(header, 1, sizeof(*header), file);

	if (ferror(file))
		return fail(error, "cannot read %s: %s", name, g_strerror(errno));
	if (!size)
		return fail(error, "%s is empty", name);
	if (!has_magic(header))
		return fail(error, "%s is not a looplat recording: `looplat record` makes one",
			    name);
	if (size < sizeof(*header) || header->version != ~header->version_complement ||
	    !header->version)
		return fail(error, "%s is corrupt in its header", name);
	if (header->version > RECORDING_VERSION)
		return fail(error,
			    "%s has format version %u, from a newer looplat; this one reads up to "
			    "version %d",
			    name, header->version, RECORDING_VERSION);
	return true;
}

/* After a crash, a file system can return zeros for the data that it had not written. */
static bool has_only_zeros_left(FILE *file)
{
	int byte;

	while (!(byte = getc(file)))
		;
	return byte == EOF;
}

/* Returns NULL at the end of the file, or a description of the invalid block at `*offset`. */
static const char *read_blocks(FILE *file, struct decoder *decoder, uint64_t *offset)
{
	g_autoptr(GByteArray) block = g_byte_array_new();
	struct block_header header;

	for (; fread(&header, sizeof(header), 1, file); *offset += sizeof(header) + header.size) {
		if (!header.size && !header.size_complement && has_only_zeros_left(file))
			break;
		if (header.size != ~header.size_complement || !header.size ||
		    header.size > MAX_BLOCK_BYTES)
			return "a block's size is invalid";
		if (!fread(g_byte_array_set_size(block, header.size)->data, header.size, 1, file))
			break;
		const char *problem =
			make_block_header(block->data, block->len).crc == header.crc
				? decoder_decode_block(decoder, block->data, block->len)
				: "a block's checksum does not match";

		if (problem)
			return problem;
	}
	return NULL;
}

bool replay_recording(FILE *file, const char *name, struct stack_table *stacks,
		      const struct event_sink *sink, GError **error)
{
	struct recording_header header = {0};
	struct validator validator = {sink};
	uint64_t offset = sizeof(header);

	if (!read_header(file, name, &header, error))
		return false;
	struct decoder *decoder = decoder_new(formats[header.version], stacks, &validator);
	const char *problem = read_blocks(file, decoder, &offset);
	int read_errno = errno;

	decoder_free(decoder);
	validator_clear(&validator);
	if (ferror(file))
		return fail(error, "cannot read %s: %s", name, g_strerror(read_errno));
	if (problem && offset == sizeof(header))
		return fail(error, "%s is corrupt in its first block: %s", name, problem);
	if (problem)
		return fail(error,
			    "%s is corrupt after byte %" PRIu64 ": %s. A copy of the bytes up to "
			    "there (head -c) will open",
			    name, offset, problem);
	if (!validator.has_begun)
		return fail(error, "%s is truncated before its first event", name);
	if (!validator.has_ended)
		emit(sink, &(struct event){.kind = EVENT_NOTE,
					   .text = "The recording is truncated, or is still being "
						   "written. This covers it up to its last whole "
						   "second."});
	return true;
}

bool is_recording(const char *path)
{
	struct recording_header header = {0};
	struct stat status;
	/* Reading a pipe would consume its data. */
	FILE *file = !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;

	if (!file)
		return false;
	bool has_header = fread(header.magic, sizeof(header.magic), 1, file) && has_magic(&header);

	fclose(file);
	return has_header;
}
