/* Pairs the zip entries of one APK of the base with those of the fixed APK by name, and records
 * the kind of each and whether it changed. */
#pragma once

#include "format/apk/apk.h"
#include "pack/inputs/entry_names.h"
#include "pack/resources/table.h"

enum item_kind {
    ITEM_MANIFEST,
    ITEM_DEX,      /* classes.dex, classes2.dex, ... */
    ITEM_RESOURCE, /* the table, and the files that it names */
    ITEM_ASSET,
    ITEM_LIBRARY, /* lib/<abi>/<name>.so, with or without a version suffix */
    ITEM_JAVA_RESOURCE,
};

struct comparison_item {
    const char *name;
    enum item_kind kind;
    const struct zip_entry *old; /* nullptr if the base lacks it */
    const struct zip_entry *new; /* nullptr if the fixed APK lacks it or `loose` replaces it */
    struct span loose;
    bool changed; /* also true if the entry is added or removed */
    bool present; /* in the patched app */
};

struct comparison {
    const struct apk *base;
    const struct apk *fixed;                /* nullptr if only loose files change this APK */
    const char *base_path, *fixed_path;     /* for error messages */
    ARRAY_OF(struct comparison_item) items; /* sorted by name */
    /* Empty unless the manifest, a resource or a Java resource differs. */
    struct resource_table old_table, new_table;

    bool needs_code_archive; /* set by check_code */
    bool removes_resources;  /* set by check_resources */
};

/* Entries with equal CRCs are compared by their bytes. With a null `fixed`, every item is
 * unchanged. Call comparison_close even after a failure. */
[[nodiscard]] bool comparison_open(const struct apk *base, const char *base_path,
                                   const struct apk *fixed, const char *fixed_path,
                                   struct comparison *comparison, struct error *error);
void comparison_close(struct comparison *comparison);

/* Returns the item of the entry `name`, or nullptr. */
struct comparison_item *comparison_find(const struct comparison *comparison, const char *name);
/* Returns the item of classes.dex for `number` 1, classes2.dex for 2, and so on, or nullptr. */
struct comparison_item *comparison_find_dex(const struct comparison *comparison, size_t number);
bool comparison_has_changes(const struct comparison *comparison, enum item_kind kind);
/* Replaces or adds the library `name`. `name` and `contents` must outlive `comparison`.
 * Invalidates pointers to items. */
[[nodiscard]] bool comparison_put_library(struct comparison *comparison, const char *name,
                                          struct span contents, struct error *error);

/* Appends the contents that a present item has in the patched app. */
[[nodiscard]] bool item_read(const struct comparison *comparison,
                             const struct comparison_item *item, struct buffer *contents,
                             struct error *error);
/* Discards the change, so that the patched app has the entry only as the base has it. */
void item_revert(struct comparison_item *item);
/* Returns "added", "removed" or "changed". */
const char *item_describe_change(const struct comparison_item *item);
