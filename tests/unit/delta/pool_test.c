#include <sched.h>
#include <sodium.h>
#include <stdatomic.h>

#include "codec/hash.h"
#include "codec/parallel.h"
#include "codec/pool.h"
#include "codec_fixture.h"

constexpr size_t DELTA_COUNT = 5;

TEST(pool_preserves_every_stream_of_every_delta)
{
    static struct delta deltas[DELTA_COUNT];
    for (uint64_t iteration = 0; iteration < 12; iteration++) {
        uint64_t seed = iteration;
        size_t count = 1 + (size_t)iteration % DELTA_COUNT, size;
        for (size_t i = 0; i < 8 * iteration; i++)
            append_random(&deltas[i % count].streams[i ? next_random_below(&seed, 64) : 63],
                          next_random_below(&seed, 2000), i % 2 ? 4 : 256, &seed);
        struct error error;
        struct buffer packed = {};
        struct pool pool;
        assert_ok(pool_pack(deltas, count, &packed, &size, &error));
        assert_ok(pool_open(buffer_span(&packed), size, count, &pool, &error));
        for (size_t i = 0; i < count; i++) {
            for (size_t stream = 0; stream < STREAM_COUNT; stream++) {
                struct cursor *cursor = &pool.readers[i].streams[stream];
                assert_true(span_equal(cursor_take(cursor, cursor_left(cursor)),
                                       buffer_span(&deltas[i].streams[stream])));
            }
            delta_free(&deltas[i]);
        }
        pool_close(&pool);
        buffer_free(&packed);
    }
}

static void assert_open_fails(struct span packed, size_t size, size_t count, enum error_code code,
                              const char *expected_text)
{
    struct error error;
    struct pool pool;
    assert_error(pool_open(packed, size, count, &pool, &error), code, expected_text);
    pool_close(&pool);
}

TEST(pool_must_match_its_declared_size_and_count)
{
    struct error error;
    struct delta delta = {};
    for (size_t i = 0; i < 10; i++)
        buffer_append(&delta.streams[3], "some bytes", 10);
    struct buffer packed = {};
    size_t size;
    assert_ok(pool_pack(&delta, 1, &packed, &size, &error));
    struct span frame = buffer_span(&packed);
    assert_open_fails(frame, size - 1, 1, ERROR_MALFORMED, "cannot decompress");
    assert_open_fails(frame, size + 1, 1, ERROR_MALFORMED, "cut short");
    assert_open_fails((struct span){frame.data, frame.size - 1}, size, 1, ERROR_MALFORMED,
                      "decompress");
    assert_open_fails(frame, size, 2, ERROR_MALFORMED, "do not add up");
    assert_open_fails(frame, size, MAX_POOL_DELTAS + 1, ERROR_LIMIT, "65 deltas");
    buffer_free(&packed);
    delta_free(&delta);
}

TEST(incompressible_pool_is_stored_uncompressed)
{
    struct error error;
    struct delta delta = {};
    buffer_append(&delta.streams[0], "short", 5);
    struct buffer packed = {};
    size_t size;
    assert_ok(pool_pack(&delta, 1, &packed, &size, &error));
    assert_true(span_equal(buffer_span(&packed), SPAN_OF("\2\1\5short")));
    struct pool pool;
    assert_ok(pool_open(buffer_span(&packed), size, 1, &pool, &error));
    assert_true(span_equal(cursor_take(&pool.readers[0].streams[0], 5), SPAN_OF("short")));
    pool_close(&pool);
    buffer_free(&packed);
    delta_free(&delta);
}

TEST(content_hash_is_the_hash_of_chunk_hashes)
{
    constexpr size_t CHUNK_SIZE = 256 << 10;
    static uint8_t bytes[2 * CHUNK_SIZE + 1];
    uint8_t chunk_hashes[3][32], expected[32], hash[CONTENT_HASH_SIZE];
    for (size_t i = 0; i < 3; i++) {
        bytes[i * CHUNK_SIZE] = (uint8_t)(i + 1);
        crypto_generichash(chunk_hashes[i], 32, bytes + i * CHUNK_SIZE, i < 2 ? CHUNK_SIZE : 1,
                           nullptr, 0);
    }
    crypto_generichash(expected, 32, (uint8_t *)chunk_hashes, sizeof chunk_hashes, nullptr, 0);
    struct error error;
    assert_ok(content_hash_compute((struct span){bytes, sizeof bytes}, hash, &error));
    assert_memory_equal(hash, expected, sizeof expected);
}

static bool fail_from_500(void *run_counts, size_t index, struct error *error)
{
    ((int *)run_counts)[index]++;
    return index < 500 || FAIL(error, ERROR_REFUSED, "task %zu", index);
}

TEST(tasks_run_once_and_the_first_failure_is_reported)
{
    int run_counts[1000] = {};
    struct error error;
    assert_ok(parallel_for(500, fail_from_500, run_counts, &error));
    assert_error(parallel_for(1000, fail_from_500, run_counts, &error), ERROR_REFUSED, "task 500");
    for (size_t i = 0; i < 500; i++)
        assert_int_equal(run_counts[i], 2);
    assert_int_equal(run_counts[999], 0);
}

struct graph_state {
    struct parallel_node nodes[MAX_GRAPH_TASKS];
    size_t failing_index;
    atomic_uint started, finished, order_violations;
};

static bool record_graph_task(void *context, size_t index, struct error *error)
{
    struct graph_state *graph = context;
    graph->order_violations |=
        (graph->nodes[index].needs & ~graph->finished) | (graph->started & 1U << index);
    graph->started |= 1U << index;
    sched_yield();
    if (index == graph->failing_index)
        return FAIL(error, ERROR_REFUSED, "this task");
    graph->finished |= 1U << index;
    return true;
}

TEST(task_starts_once_and_after_its_dependencies)
{
    for (size_t failing_index = 0; failing_index <= MAX_GRAPH_TASKS; failing_index++) {
        struct graph_state graph = {.failing_index = failing_index};
        for (uint32_t i = 0, bits = (uint32_t)failing_index; i < MAX_GRAPH_TASKS; i++) {
            bits = bits * 1664525 + 1013904223;
            /* Depend only on higher indexes, so that the graph is acyclic. */
            graph.nodes[i] = (struct parallel_node){bits & bits >> 7 & ~1U << i, bits >> 12};
        }
        struct error error;
        bool ok =
            parallel_run_graph(graph.nodes, MAX_GRAPH_TASKS, record_graph_task, &graph, &error);
        assert_int_equal(graph.order_violations, 0);
        if (failing_index < MAX_GRAPH_TASKS)
            assert_error(ok, ERROR_REFUSED, "this task");
        else
            assert_true(ok && graph.finished == UINT32_MAX);
    }
}

RUN_TESTS(cmocka_unit_test(task_starts_once_and_after_its_dependencies),
          cmocka_unit_test(pool_preserves_every_stream_of_every_delta),
          cmocka_unit_test(pool_must_match_its_declared_size_and_count),
          cmocka_unit_test(incompressible_pool_is_stored_uncompressed),
          cmocka_unit_test(content_hash_is_the_hash_of_chunk_hashes),
          cmocka_unit_test(tasks_run_once_and_the_first_failure_is_reported))
