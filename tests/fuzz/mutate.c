/* A structure-aware mutator. Each mutation changes one part of the input. Most preserve its size,
 * because the formats contain many offsets. A protobuf message is mutated one field at a time. */
#include <stdlib.h>

#include "harness.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

constexpr int MAX_GROWTH = 256;
constexpr int MAX_WINDOW = 64;
constexpr int MAX_FIELD_NUMBER = 16;
constexpr int MAX_DEPTH = 8;
enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

static size_t random_below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

static void append_range(struct buffer *output, const uint8_t *start, const uint8_t *end)
{
    buffer_append(output, start, (size_t)(end - start));
}

static void mutate_bytes(struct buffer *output, struct span bytes, bool keep_size, unsigned *seed)
{
    size_t start = output->size;
    buffer_append(output, bytes.data, bytes.size);
    REQUIRE(buffer_reserve(output, MAX_GROWTH));
    uint8_t *copy = output->data + start;
    if (keep_size && bytes.size) {
        size_t offset = random_below(seed, bytes.size);
        size_t window = min_size(bytes.size - offset, 1 + random_below(seed, MAX_WINDOW));
        LLVMFuzzerMutate(copy + offset, window, window);
    } else {
        output->size = start + LLVMFuzzerMutate(copy, bytes.size, bytes.size + MAX_GROWTH);
    }
}

struct field {
    const uint8_t *start, *end;
    uint64_t key, number;
    struct span bytes;
};

static struct field read_field(struct cursor *message)
{
    struct field field = {.start = message->data + message->at, .key = cursor_uleb(message)};
    enum wire_type type = field.key & 7;
    if (type == WIRE_VARINT)
        field.number = cursor_uleb(message);
    else if (type == WIRE_BYTES)
        field.bytes = cursor_take(message, cursor_uleb(message));
    else if (type == WIRE_FIXED32 || type == WIRE_FIXED64)
        field.bytes = cursor_take(message, type == WIRE_FIXED32 ? 4 : 8);
    else
        cursor_fail(message);
    if (field.key >> 3 == 0 || field.key >> 3 > MAX_FIELD_NUMBER)
        cursor_fail(message);
    field.end = message->data + message->at;
    return field;
}

/* Chooses a random field. Returns false if `bytes` is empty or not a protobuf message. */
static bool choose_field(struct span bytes, struct field *chosen, unsigned *seed)
{
    struct cursor message = cursor_at(bytes, 0);
    size_t count = 0;
    while (cursor_left(&message)) {
        struct field field = read_field(&message);
        if (!random_below(seed, ++count))
            *chosen = field;
    }
    return count && !message.failed;
}

static uint64_t mutate_number(uint64_t number, unsigned *seed)
{
    if (random_below(seed, 2))
        return (random_below(seed, 2) ? number : UINT64_C(1) << random_below(seed, 64)) +
               random_below(seed, 5) - 2;
    LLVMFuzzerMutate((uint8_t *)&number, sizeof number, sizeof number);
    return number;
}

/* Appends what replaces `field`: nothing, the field followed by another, or a mutated value. */
static void mutate_field(struct buffer *output, struct field field, unsigned *seed)
{
    enum { REMOVE, REPEAT, ADD, CHOICE_COUNT = 8 };
    size_t choice = random_below(seed, CHOICE_COUNT);
    if (choice == REMOVE)
        return;
    if (choice == REPEAT || choice == ADD)
        append_range(output, field.start, field.end);
    if (choice == ADD)
        field = (struct field){.key = (1 + random_below(seed, MAX_FIELD_NUMBER)) << 3 |
                                      (random_below(seed, 2) ? WIRE_VARINT : WIRE_BYTES)};
    buffer_uleb(output, field.key);
    if ((field.key & 7) == WIRE_VARINT) {
        buffer_uleb(output, mutate_number(field.number, seed));
    } else if ((field.key & 7) == WIRE_BYTES) {
        buffer_uleb(output, field.bytes.size);
        buffer_append(output, field.bytes.data, field.bytes.size);
    } else {
        mutate_bytes(output, field.bytes, true, seed);
    }
}

/* Returns `whole` with the range from `start` to `end` replaced by `inner`. Frees `inner`. */
static struct buffer replace_range(struct span whole, const uint8_t *start, const uint8_t *end,
                                   struct buffer inner)
{
    struct buffer result = {};
    append_range(&result, whole.data, start);
    buffer_append(&result, inner.data, inner.size);
    append_range(&result, end, whole.data + whole.size);
    buffer_free(&inner);
    return result;
}

/* Descends through nested messages, mutates one field, and updates the enclosing lengths. */
static struct buffer mutate_part(struct span bytes, unsigned *seed)
{
    struct buffer changed = {};
    struct span messages[MAX_DEPTH];
    struct field fields[MAX_DEPTH];
    size_t depth = 0;
    for (;; bytes = fields[depth++].bytes) {
        if (depth == MAX_DEPTH || !choose_field(bytes, &fields[depth], seed) ||
            !random_below(seed, 16)) {
            mutate_bytes(&changed, bytes, random_below(seed, 3), seed);
            break;
        }
        messages[depth] = bytes;
        if ((fields[depth].key & 7) != WIRE_BYTES || !random_below(seed, 3)) {
            mutate_field(&changed, fields[depth], seed);
            changed = replace_range(bytes, fields[depth].start, fields[depth].end, changed);
            break;
        }
    }
    while (depth--) {
        struct buffer field = {};
        buffer_uleb(&field, fields[depth].key);
        buffer_uleb(&field, changed.size);
        buffer_append(&field, changed.data, changed.size);
        buffer_free(&changed);
        changed = replace_range(messages[depth], fields[depth].start, fields[depth].end, field);
    }
    return changed;
}

/* Weights each part by the squared bit width of its size, so that short parts are chosen too. */
static struct span choose_part(struct span input, unsigned *seed)
{
    struct span chosen = input;
    size_t total = 0;
    for (struct cursor parts = cursor_at(input, 0); cursor_left(&parts);) {
        struct span part = fuzz_read_part(&parts);
        size_t bits = part.size ? 64 - (size_t)__builtin_clzll(part.size) : 0;
        size_t weight = 1 + bits * bits;
        total += weight;
        if (random_below(seed, total) < weight)
            chosen = part;
    }
    return chosen;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    if (!random_below(&seed, 16))
        return LLVMFuzzerMutate(data, size, min_size(capacity, size + MAX_GROWTH));
    struct span input = {data, size}, part = choose_part(input, &seed);
    struct buffer result =
        replace_range(input, part.data, part.data + part.size, mutate_part(part, &seed));
    if (result.size && result.size <= capacity) {
        size = result.size;
        memcpy(data, result.data, size);
    }
    buffer_free(&result);
    return size;
}
