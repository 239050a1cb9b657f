/* Reads an untrusted APK: its zip, selected values of its manifest, and its identity. */
#pragma once

#include "base/names.h"
#include "format/zip/zip.h"

#define APK_MANIFEST "AndroidManifest.xml"
#define APK_RESOURCE_TABLE "resources.arsc"

constexpr int APK_IDENTITY_SIZE = 16;
constexpr int CLASS_NAME_SIZE = 512;
constexpr int MAX_APK_MANIFEST_SIZE = 16 << 20;

struct apk {
    struct zip zip;
    struct buffer manifest; /* binary XML */
    char package[PACKAGE_NAME_SIZE];
    char split[PACKAGE_NAME_SIZE]; /* "" for a base APK; otherwise name_is_package holds too */
    uint64_t version_code;         /* with versionCodeMajor; 0 if absent */
    uint32_t min_sdk;              /* 0 if absent */
    bool isolated_splits;
    /* Attributes of <application>. Class names are fully qualified, or "" if absent. */
    char application_class[CLASS_NAME_SIZE];
    char component_factory[CLASS_NAME_SIZE];
    bool direct_boot_aware;
    bool defaults_to_device_protected;
};

/* `bytes` must outlive `apk`. For another known file type, such as an AAB, the error names it. */
[[nodiscard]] bool apk_open(struct span bytes, struct apk *apk, struct error *error);
/* Accepts a zeroed `apk`, and one for which apk_open failed. */
void apk_close(struct apk *apk);

/* Formats the android:value of the application's <meta-data> `name` as a string, "true", "false" or
 * a decimal number. Returns false if it is absent, is a reference, or exceeds `capacity`. */
bool apk_get_meta_data(const struct apk *apk, const char *name, char *value, size_t capacity);

/* Returns false for JAR signature files, the source stamp, and empty files directly in META-INF.
 * A recipe's entry indices count only content entries. distribution.h classifies them further. */
bool apk_entry_is_content(const struct zip_entry *entry);
/* Computes BLAKE2b-128 over the content entries in name order: for each the name, a NUL, the CRC-32
 * (4 bytes) and the size (8 bytes), both little-endian. */
void apk_compute_identity(const struct apk *apk, uint8_t identity[APK_IDENTITY_SIZE]);
