/* Classifies the parts of an APK that signing, app stores and channel tools add or change after the
 * build. Build identities depend on these rules (docs/formats/bundle.md), so a changed rule needs a
 * new identity field in BaseApk. */
#pragma once

#include "format/apk/apk.h"
#include "format/apk/xml.h"

enum entry_class {
    ENTRY_BUILD,     /* the same in every copy of a build, except for the manifest's meta-data */
    ENTRY_SIGNATURE, /* written by a signer; valid only in the archive that contains it */
    ENTRY_CHANNEL,   /* a channel stamp */
    ENTRY_AMBIGUOUS, /* directly in META-INF: a channel stamp or a Java resource */
};

enum entry_class apk_classify_entry(const struct zip_entry *entry);
/* True if `entry` has the same bytes in every copy of the build, so that a delta may read it. */
bool apk_entry_is_invariant(const struct zip_entry *entry);

enum meta_data_class {
    META_DATA_NONE,     /* the element is not <meta-data> */
    META_DATA_STORE,    /* added by Google Play or bundletool */
    META_DATA_CHANNEL,  /* named like a channel stamp */
    META_DATA_BUILD_ID, /* named like a value that changes with every build */
    META_DATA_PLATFORM, /* read by Android or by patchd's loader */
    META_DATA_OTHER,
};

enum meta_data_class apk_classify_meta_data(const struct xml *xml,
                                            const struct xml_element *element);
/* True for the names of the manifest attributes that declare which splits an install requires. */
bool apk_is_split_requirement(const char *attribute_name);

/* Computes the identity that all distributed copies of one build share. */
void apk_compute_build_identity(const struct apk *apk, uint8_t identity[APK_IDENTITY_SIZE]);
