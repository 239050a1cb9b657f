/* Helpers for the fuzz targets. A target aborts when the code under test violates an invariant. */
#pragma once

#include "base/cursor.h"
#include "format/zip/zip_writer.h"
#include "pack/diagnostics.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each target defines this. */
void fuzz_run_input(struct span input);

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : fuzz_fail_requirement(#condition, __FILE__, __LINE__))
[[noreturn]] void fuzz_fail_requirement(const char *condition, const char *file, int line);

/* Returns `ok`. If it is false, requires an error code and a printable message. */
bool fuzz_check_result(bool ok, const struct error *error);
void require_printable(const char *text);

/* Separates the parts of an input that represents several files. Unlike a length prefix, it
 * survives the insertion and removal of bytes. */
#define PART_SEPARATOR "<=part=>"

/* Returns the next part without copying it, or an empty span at the end. */
struct span fuzz_read_part(struct cursor *input);
/* Returns the first byte of the next part, or 0. */
uint8_t fuzz_read_selector(struct cursor *input);
/* Returns a copy of the next part, in memory from fuzz_allocate. */
struct span fuzz_copy_part(struct cursor *input);
/* Like fuzz_copy_part, and recomputes the checksum if the part is a dex file. */
struct span fuzz_copy_dex_part(struct cursor *input);
/* Copies `buffer` to memory from fuzz_allocate, and frees it. */
struct span fuzz_take_buffer(struct buffer *buffer);
/* Returns exactly `size` uninitialized bytes, so that ASan detects any overrun. They are freed
 * after the current input. */
uint8_t *fuzz_allocate(size_t size);
/* Returns the path of a file with `contents`, which exists until the end of the current input. */
const char *fuzz_create_file(struct span contents);

/* Returns a diagnostics sink that allows every check and requires printable messages. */
struct diagnostics fuzz_create_diagnostics(void);

struct named_file {
    const char *name;
    struct span contents;
};

/* Returns a zip of the non-empty `files`, so that the fuzzer need not guess CRCs. For speed, only
 * the sample app's notice.txt is deflated. */
struct span fuzz_build_zip(const struct named_file *files, size_t count);
