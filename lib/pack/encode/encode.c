#include "pack/encode/encode.h"

#include "codec/parallel.h"
#include "codec/pool.h"
#include "ipc/message.h"
#include "pack/encode/partition.h"

/* Bounds a device's memory: it keeps a whole pool while any of the pool's deltas is in use. */
constexpr size_t TARGET_POOL_SIZE = 512 << 10;

struct packed_pool {
    Patchd__Pool recipe;
    size_t first_delta;
    struct buffer bytes;
};

struct encoder {
    struct partition partition;
    struct delta *deltas; /* one for each group */
    ARRAY_OF(struct packed_pool) pools;
};

static void free_encoder(struct encoder *encoder)
{
    for (size_t i = 0; encoder->deltas && i < encoder->partition.group_count; i++)
        delta_free(&encoder->deltas[i]);
    free(encoder->deltas);
    FOR_EACH (pool, &encoder->pools)
        buffer_free(&pool->bytes);
    array_free(&encoder->pools);
    partition_free(&encoder->partition);
}

static bool encode_group(void *context, size_t index, struct error *error)
{
    struct encoder *encoder = context;
    return delta_group_encode(&encoder->partition.groups[index], &encoder->deltas[index], error);
}

/* Assigns consecutive deltas of one content type to each pool. */
static bool assign_pools(struct encoder *encoder, struct error *error)
{
    struct packed_pool *pool = nullptr;
    size_t pool_size = 0;
    for (size_t i = 0; i < encoder->partition.group_count; i++) {
        Patchd__Content content = encoder->partition.groups[i].content;
        size_t size = delta_get_size(&encoder->deltas[i]);
        if (!pool || pool->recipe.content != content || pool_size + size > TARGET_POOL_SIZE ||
            pool->recipe.delta_count == MAX_POOL_DELTAS) {
            pool = array_push(&encoder->pools,
                              (struct packed_pool){PATCHD__POOL__INIT, .first_delta = i});
            if (!pool)
                return FAIL_MEMORY(error);
            pool->recipe.content = content;
            pool_size = 0;
        }
        pool->recipe.delta_count++;
        pool_size += size;
    }
    return true;
}

static bool pack_pool(void *context, size_t index, struct error *error)
{
    struct encoder *encoder = context;
    struct packed_pool *pool = &encoder->pools.items[index];
    size_t size;
    if (!pool_pack(encoder->deltas + pool->first_delta, pool->recipe.delta_count, &pool->bytes,
                   &size, error))
        return false;
    pool->recipe.size = (uint32_t)size;
    pool->recipe.packed_size = (uint32_t)pool->bytes.size;
    return true;
}

/* Protobuf merges concatenated messages, so each pool and file is appended as a separate Recipe. */
static void append_pools(struct encoder *encoder, struct buffer *recipe, struct buffer *payload)
{
    FOR_EACH (pool, &encoder->pools) {
        Patchd__Recipe fragment = PATCHD__RECIPE__INIT;
        fragment.pools = (Patchd__Pool *[]){&pool->recipe};
        fragment.n_pools = 1;
        message_append(recipe, &fragment);
        buffer_append(payload, pool->bytes.data, pool->bytes.size);
    }
}

static void append_file(const struct partition *partition, const struct target_output *output,
                        struct buffer *recipe)
{
    AUTO_FREE ARRAY_OF(Patchd__Part *) parts = {};
    for (size_t i = 0; i < partition->group_count; i++)
        if (partition->groups[i].output == output && partition->groups[i].member_count)
            array_push(&parts, &partition->groups[i].part);
    recipe->failed |= parts.failed;
    Patchd__File file = PATCHD__FILE__INIT;
    file.archive = output->archive;
    file.parts = parts.items;
    file.n_parts = parts.count;
    Patchd__Recipe fragment = PATCHD__RECIPE__INIT;
    fragment.files = (Patchd__File *[]){&file};
    fragment.n_files = 1;
    message_append(recipe, &fragment);
}

bool encode_outputs(const struct target_output *outputs, size_t count, struct buffer *recipe,
                    struct buffer *payload, struct error *error)
{
    CLEANUP(free_encoder) struct encoder encoder = {};
    if (!partition_outputs(outputs, count, &encoder.partition, error))
        return false;
    encoder.deltas = calloc(encoder.partition.group_count + 1, sizeof *encoder.deltas);
    if (!encoder.deltas)
        return FAIL_MEMORY(error);
    if (!parallel_for(encoder.partition.group_count, encode_group, &encoder, error) ||
        !assign_pools(&encoder, error) ||
        !parallel_for(encoder.pools.count, pack_pool, &encoder, error))
        return false;
    append_pools(&encoder, recipe, payload);
    for (size_t i = 0; i < count; i++)
        append_file(&encoder.partition, &outputs[i], recipe);
    return buffer_check(recipe, error) && buffer_check(payload, error);
}
