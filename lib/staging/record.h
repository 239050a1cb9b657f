/* The checksummed state files in an app's tinker/ directory, and among them the record, which lists
 * the patches that may run. */
#pragma once

#include "base/file.h"
#include "ipc/message.h"
#include "record.pb-c.h"

#define TINKER_DIRECTORY "tinker"
#define RECORD_FILE "patchd.record"
#define PREBUILT_DIRECTORY "patchd.rebuilt"
#define HEALTH_FILE "patchd.health"

enum { MAX_RECORD_PATCHES = 8 };

/* Returns a message for message_free, or NULL. A missing file is ERROR_NOT_FOUND. */
void *state_read(int directory, const char *name, const ProtobufCMessageDescriptor *type,
                 struct error *error);
bool state_write(int directory, const char *name, const void *message, enum durability durability,
                 struct error *error);

/* Whether the patch count is in range, no number is 0, and every name is safe to use in a path. */
bool record_is_valid(const Patchd__Record *record);
/* Returns a valid record for message_free, or NULL if the file is missing or damaged. */
Patchd__Record *record_read(int directory);
/* Returns patch `number`, or NULL. `record` may be NULL. */
Patchd__StagedPatch *record_find_patch(const Patchd__Record *record, uint64_t number);

bool stamp_compute(struct span apk, Patchd__Stamp *stamp, struct error *error);
/* Whether `record`, which may be NULL, was made for exactly these APKs. */
bool record_matches_apks(const Patchd__Record *record, Patchd__Stamp *const *apks, size_t count);

/* A record with borrowed stamps and files. It points into itself: do not copy or move it. */
struct record_builder {
    Patchd__Record record;
    Patchd__StagedPatch *pointers[MAX_RECORD_PATCHES];
    Patchd__StagedPatch patches[MAX_RECORD_PATCHES];
};

void record_builder_init(struct record_builder *builder, Patchd__Stamp **apks, size_t count);
/* Appends a shallow copy of `patch` with `unblock_generation`, unless `builder` is full. */
void record_builder_add_patch(struct record_builder *builder, const Patchd__StagedPatch *patch,
                              uint32_t unblock_generation);
