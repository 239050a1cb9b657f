#include "harness.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "format/dex/dex.h"

/* Released after each input. */
static ARRAY_OF(void *) allocations;
static ARRAY_OF(int) descriptors;

void fuzz_fail_requirement(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: requirement failed: %s\n", file, line, condition);
    abort();
}

void require_printable(const char *text)
{
    char *printable = strdup(text);
    REQUIRE(printable);
    text_make_printable(printable);
    REQUIRE(text_equal(text, printable));
    free(printable);
}

bool fuzz_check_result(bool ok, const struct error *error)
{
    if (!ok) {
        REQUIRE(error->code != ERROR_NONE && *error->message);
        require_printable(error->message);
    }
    return ok;
}

uint8_t *fuzz_allocate(size_t size)
{
    uint8_t *memory = malloc(max_size(size, 1));
    array_push(&allocations, memory);
    REQUIRE(memory && !allocations.failed);
    /* ASan rounds an empty allocation up to 1 byte, so return the end of that byte. */
    return memory + !size;
}

static struct span copy_bytes(struct span bytes)
{
    uint8_t *copy = fuzz_allocate(bytes.size);
    return (struct span){bytes.size ? memcpy(copy, bytes.data, bytes.size) : copy, bytes.size};
}

struct span fuzz_read_part(struct cursor *input)
{
    const uint8_t *start = input->data + input->at;
    const uint8_t *end = memmem(start, cursor_left(input), PART_SEPARATOR, strlen(PART_SEPARATOR));
    struct span part = cursor_take(input, end ? (size_t)(end - start) : cursor_left(input));
    cursor_skip(input, end ? strlen(PART_SEPARATOR) : 0);
    return part;
}

uint8_t fuzz_read_selector(struct cursor *input)
{
    struct cursor part = cursor_at(fuzz_read_part(input), 0);
    return cursor_u8(&part);
}

struct span fuzz_copy_part(struct cursor *input)
{
    return copy_bytes(fuzz_read_part(input));
}

struct span fuzz_copy_dex_part(struct cursor *input)
{
    struct span dex = fuzz_copy_part(input);
    if (dex.size < DEX_HEADER_SIZE || !span_starts_with(dex, SPAN_OF("dex")))
        return dex;
    size_t end = max_size(load_u32(dex.data + DEX_FILE_SIZE_OFFSET), DEX_HEADER_SIZE);
    store_u32((uint8_t *)dex.data + DEX_CHECKSUM_OFFSET,
              libdeflate_adler32(1, dex.data + DEX_SIGNATURE_OFFSET,
                                 min_size(end, dex.size) - DEX_SIGNATURE_OFFSET));
    return dex;
}

struct span fuzz_take_buffer(struct buffer *buffer)
{
    REQUIRE(!buffer->failed);
    struct span copy = copy_bytes(buffer_span(buffer));
    buffer_free(buffer);
    return copy;
}

const char *fuzz_create_file(struct span contents)
{
    struct error error;
    int fd = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(fd >= 0 && file_write_all(fd, contents, "input", &error));
    array_push(&descriptors, fd);
    struct buffer path = {};
    buffer_printf(&path, "/proc/self/fd/%d%c", fd, 0);
    return (const char *)fuzz_take_buffer(&path).data;
}

static void check_diagnostic(void *, enum diagnostic_kind, const char *text)
{
    require_printable(text);
}

struct diagnostics fuzz_create_diagnostics(void)
{
    return (struct diagnostics){.report = check_diagnostic, .force = true};
}

struct span fuzz_build_zip(const struct named_file *files, size_t count)
{
    struct error error;
    struct buffer zip = {};
    struct zip_writer writer;
    zip_writer_init(&writer, zip_append_to_buffer, &zip);
    for (size_t i = 0; i < count; i++)
        if (files[i].contents.size)
            REQUIRE(zip_writer_add(&writer, files[i].name, files[i].contents,
                                   !text_ends_with(files[i].name, "notice.txt"), &error));
    REQUIRE(zip_writer_finish(&writer, &error));
    zip_writer_free(&writer);
    return fuzz_take_buffer(&zip);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run_input((struct span){data, size});
    FOR_EACH (allocation, &allocations)
        free(*allocation);
    FOR_EACH (fd, &descriptors)
        file_close(fd);
    allocations.count = descriptors.count = 0;
    return 0;
}
