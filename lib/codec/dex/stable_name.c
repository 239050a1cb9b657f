#include "codec/dex/stable_name.h"

#include "codec/dex/graph.h"

constexpr uint32_t MAX_GENERATED_WORD_LENGTH = 3;
constexpr uint32_t MAX_NAME_LENGTH = 512;

static bool is_letter(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26;
}

static bool is_platform_name(struct span name)
{
    while (name.size && name.data[0] == '[')
        name = (struct span){name.data + 1, name.size - 1};
    return (name.size == 1 && strchr("VZBSCIJFD", name.data[0])) ||
           span_starts_with(name, SPAN_OF("Ljava/")) ||
           span_starts_with(name, SPAN_OF("Landroid/"));
}

uint64_t stable_name_compute_hash(struct span name)
{
    if (name.size > MAX_NAME_LENGTH || is_platform_name(name))
        return graph_hash_bytes(name);
    uint8_t stable_bytes[MAX_NAME_LENGTH];
    size_t size = 0;
    size_t word_length = 0;
    for (size_t i = 0; i <= name.size; i++) {
        bool letter = i < name.size && is_letter(name.data[i]);
        if (!letter && word_length <= MAX_GENERATED_WORD_LENGTH)
            size -= word_length;
        word_length = letter ? word_length + 1 : 0;
        if (i < name.size && (name.data[i] < '0' || name.data[i] > '9'))
            stable_bytes[size++] = name.data[i];
    }
    return graph_hash_bytes((struct span){stable_bytes, size});
}

bool stable_name_is_generated(struct span descriptor)
{
    size_t letter_count = 0;
    for (size_t i = descriptor.size; i-- && !strchr("/$", descriptor.data[i]);)
        letter_count += i && is_letter(descriptor.data[i]);
    return letter_count <= MAX_GENERATED_WORD_LENGTH;
}
