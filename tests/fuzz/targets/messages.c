/* Fuzzes the protobuf parsers. Input parts: a message and a payload. The message is parsed as a
 * request frame, as a reply frame, and as the manifest of a bundle or a signed command, which this
 * target signs. It is also parsed unwrapped, as a frame stream and as a whole bundle. */
#include <sodium.h>
#include <stdio.h>

#include "base/deadline.h"
#include "base/file.h"
#include "cli/describe.h"
#include "harness.h"
#include "ipc/frame.h"
#include "protocol.pb-c.h"
#include "staging/health.h"

/* Fits in a socket's buffer, so writing it does not block without a reader. */
constexpr size_t MAX_STREAM_SIZE = 64 << 10;

static void check_descriptions_printable(const struct bundle *bundle)
{
    struct error error;
    json_t *document = describe_as_json(bundle, &error);
    if (fuzz_check_result(document, &error)) {
        char *text = json_dumps(document, 0);
        REQUIRE(text);
        require_printable(text);
        free(text);
    }
    json_decref(document);
    fuzz_check_result(describe_as_text("input", bundle, &error), &error);
}

/* Returns whether a device that trusts only `key` would accept `file`. */
static bool is_valid(struct span file, const struct public_key *key)
{
    struct error error;
    struct bundle bundle;
    bool ok =
        fuzz_check_result(bundle_open(file, &bundle, &error), &error) &&
        !memcmp(bundle.key_id, key->id, sizeof key->id) &&
        fuzz_check_result(bundle_verify(&bundle, key, &error) && bundle_parse(&bundle, &error) &&
                              bundle_check_payload(&bundle, file, &error),
                          &error);
    bundle_close(&bundle);
    return ok;
}

/* Requires that the signed file is valid, and invalid after truncation or a bit flip. The key and
 * the offset are derived from the digest, so runs are reproducible. */
static void sign_and_corrupt(struct buffer *file, const struct bundle *bundle)
{
    struct public_key key = {.id = "key id"};
    uint8_t secret[crypto_sign_SECRETKEYBYTES], signature[SIGNATURE_SIZE];
    crypto_sign_seed_keypair(key.bytes, secret, bundle->digest);
    crypto_sign_detached(signature, nullptr, bundle->digest, sizeof bundle->digest, secret);
    bundle_set_signature(file->data, key.id, signature);
    REQUIRE(is_valid(buffer_span(file), &key));
    size_t offset = load_u32(bundle->digest) % file->size;
    REQUIRE(!is_valid((struct span){file->data, offset}, &key));
    file->data[offset] ^= (uint8_t)(1 << bundle->digest[4] % 8);
    REQUIRE(!is_valid(buffer_span(file), &key));
}

static bool inspect_bundle(struct span file, struct bundle *bundle)
{
    struct error error;
    if (!fuzz_check_result(bundle_open(file, bundle, &error) && bundle_parse(bundle, &error),
                           &error))
        return false;
    REQUIRE(head_get_size(file, file.size) == bundle->head.size);
    check_descriptions_printable(bundle);
    return fuzz_check_result(bundle_check_payload(bundle, file, &error), &error);
}

static void try_as_bundle(struct span file)
{
    struct bundle bundle;
    inspect_bundle(file, &bundle);
    bundle_close(&bundle);
}

static void try_as_manifest(struct span manifest, struct span payload)
{
    struct buffer file = {};
    bundle_append_head(&file, &(Patchd__Manifest)PATCHD__MANIFEST__INIT);
    buffer_append(&file, manifest.data, manifest.size);
    buffer_append(&file, payload.data, payload.size);
    REQUIRE(!file.failed);
    store_u32(file.data + HEAD_MANIFEST_SIZE_OFFSET, (uint32_t)manifest.size);
    struct bundle bundle;
    if (inspect_bundle(buffer_span(&file), &bundle))
        sign_and_corrupt(&file, &bundle);
    bundle_close(&bundle);
    buffer_free(&file);
}

static void check_report(const Patchd__Report *report)
{
    if (!report)
        return;
    if (report->record)
        record_is_valid(report->record);
    struct health health;
    health_init(&health, report->health);
    for (size_t i = 0; i < health.message.n_patches; i++)
        require_printable(health.patches[i].failure);
}

static void check_request(const Patchd__Request *request)
{
    if (request->body_case == PATCHD__REQUEST__BODY_PUSH)
        try_as_bundle(span_from_field(request->push->head));
    else if (request->body_case == PATCHD__REQUEST__BODY_START)
        check_report(request->start->report);
    else if (request->body_case == PATCHD__REQUEST__BODY_REPORT)
        check_report(request->report);
}

static void receive_frames(struct span stream, const ProtobufCMessageDescriptor *type)
{
    struct error error;
    int sockets[2];
    REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    stream.size = min_size(stream.size, MAX_STREAM_SIZE);
    REQUIRE(file_write_all(sockets[1], stream, "the socket", &error));
    file_close(&sockets[1]);
    for (void *message;
         (message = frame_receive(sockets[0], type, nullptr, NO_DEADLINE, &error));) {
        if (type == &patchd__request__descriptor)
            check_request(message);
        void *copy = message_copy(message, &error);
        REQUIRE(copy && message_equal(message, copy));
        message_free(copy);
        message_free(message);
    }
    fuzz_check_result(false, &error);
    file_close(&sockets[0]);
}

void fuzz_run_input(struct span input)
{
    struct cursor parts = cursor_at(input, 0);
    struct span message = fuzz_copy_part(&parts);
    try_as_manifest(message, fuzz_read_part(&parts));
    try_as_bundle(message);

    struct buffer framed = {};
    buffer_u32(&framed, (uint32_t)message.size);
    buffer_append(&framed, message.data, message.size);
    struct span frame = fuzz_take_buffer(&framed);
    receive_frames(frame, &patchd__request__descriptor);
    receive_frames(frame, &patchd__reply__descriptor);
    if (message.size >= FRAME_PREFIX_SIZE && load_u32(message.data) < MAX_STREAM_SIZE)
        receive_frames(message, &patchd__request__descriptor);
}
