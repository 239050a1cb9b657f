#include "rebuild/input.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

const struct apk *rebuild_input_find_apk(const struct rebuild_input *input, const char *split)
{
    for (size_t i = 0; i < input->apk_count; i++)
        if (text_equal(input->apks[i].split, split))
            return &input->apks[i];
    return nullptr;
}

bool rebuild_input_has_abi(const struct rebuild_input *input, const char *abi)
{
    for (size_t i = 0; i < input->abi_count; i++)
        if (text_equal(input->abis[i], abi))
            return true;
    return !*abi || !input->abi_count;
}

static void drop_mapping_pages(struct span mapped)
{
    size_t page_offset = (uintptr_t)mapped.data % (size_t)getpagesize();
    if (mapped.size)
        madvise((void *)(mapped.data - page_offset), page_offset + mapped.size, MADV_DONTNEED);
}

void rebuild_input_drop_pages(const struct rebuild_input *input)
{
    if (!input->mapped)
        return;
    drop_mapping_pages(input->payload);
    for (size_t i = 0; i < input->apk_count; i++)
        drop_mapping_pages(input->apks[i].zip.bytes);
}
