#include "thunks.h"

#include <sys/mman.h>

#include "base/span.h"

/* ART reads the word before an entry point as a method header: the code size or, in later releases,
 * the offset back to its metadata. 16, preceded by zeros, means an empty frame in both. */
enum { HEADER_SIZE = 32, HEADER_WORD = 16, THUNK_SIZE = 64 };

static bool write_thunk(uint8_t *code, uintptr_t routes, uint32_t method_offset)
{
    uint32_t entry_offset = method_offset + (uint32_t)sizeof(void *);
#if defined(__x86_64__)
    static const uint8_t instructions[] = {
        0x48, 0xBF, 0,    0, 0, 0, 0, 0, 0, 0, /* movabs rdi, routes */
        0x48, 0x8B, 0x3F,                      /* mov rdi, [rdi] */
        0x48, 0x8B, 0x87, 0, 0, 0, 0,          /* mov rax, [rdi + entry_offset] */
        0x48, 0x8B, 0xBF, 0, 0, 0, 0,          /* mov rdi, [rdi + method_offset] */
        0xFF, 0x20,                            /* jmp [rax] */
    };
    memcpy(code, instructions, sizeof instructions);
    store_u64(code + 2, routes);
    store_u32(code + 16, entry_offset);
    store_u32(code + 23, method_offset);
#elif defined(__aarch64__)
    const uint32_t instructions[] = {
        0x580000C0,                           /* ldr x0, routes */
        0xF9400000,                           /* ldr x0, [x0] */
        0xF9400010 | entry_offset / 8 << 10,  /* ldr x16, [x0, entry_offset] */
        0xF9400000 | method_offset / 8 << 10, /* ldr x0, [x0, method_offset] */
        0xF9400210,                           /* ldr x16, [x16] */
        0xD61F0200,                           /* br x16 */
    };
    memcpy(code, instructions, sizeof instructions);
    store_u64(code + sizeof instructions, routes);
#elif defined(__arm__)
    const uint32_t instructions[] = {
        0xE59F000C,                 /* ldr r0, routes */
        0xE5900000,                 /* ldr r0, [r0] */
        0xE590C000 | entry_offset,  /* ldr ip, [r0, entry_offset] */
        0xE5900000 | method_offset, /* ldr r0, [r0, method_offset] */
        0xE59CF000,                 /* ldr pc, [ip] */
        routes,
    };
    memcpy(code, instructions, sizeof instructions);
#else
    (void)routes, (void)entry_offset;
    return false;
#endif
    store_u32(code - sizeof(uint32_t), HEADER_WORD);
    return true;
}

void *thunks_get_entry(char *thunks, unsigned index)
{
    return thunks + (size_t)index * THUNK_SIZE + HEADER_SIZE;
}

char *thunks_create(struct route *const *routes, struct error *error)
{
    size_t size = (size_t)THUNK_COUNT * THUNK_SIZE;
    char *thunks = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thunks == MAP_FAILED) {
        error_set_errno(error, "cannot map memory for code");
        return NULL;
    }
    bool ok = true;
    for (unsigned i = 0; ok && i < THUNK_COUNT; i++)
        ok = write_thunk(thunks_get_entry(thunks, i), (uintptr_t)routes,
                         i * (uint32_t)sizeof(struct route)) ||
             FAIL(error, ERROR_UNSUPPORTED, "instant fixes do not support this processor");
    __builtin___clear_cache(thunks, thunks + size);
    if (ok && (mprotect(thunks, size, PROT_READ | PROT_EXEC) == 0 ||
               FAIL_ERRNO(error, "this process may not make code")))
        return thunks;
    munmap(thunks, size);
    return NULL;
}
