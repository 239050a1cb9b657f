/* Removes the differences between a base that an app store has processed and a fixed build that
 * it has not. */
#pragma once

#include "pack/diagnostics.h"
#include "pack/inputs/comparison.h"

/* The additions of bundletool and Google Play that a manifest contains. */
struct store_additions {
    bool has_store_meta_data;
    uint32_t splits_id;        /* the resource of com.android.vending.splits, or 0 */
    uint32_t locale_config_id; /* the resource of android:localeConfig, or 0 */
};

struct store_additions store_additions_read(const struct apk *apk);

/* Reverts the differences in channel and signer files, and adds the resources that bundletool
 * generated for the base to the fix's table, because the installed manifest refers to them.
 * Call it directly after comparison_open: it may open comparison->new_table again. */
[[nodiscard]] bool store_additions_keep(struct comparison *comparison, bool is_loose,
                                        struct diagnostics *diagnostics, struct error *error);
