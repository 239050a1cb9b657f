#include "format/apk/distribution.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sodium.h>

#include "base/text.h"

constexpr size_t MAX_HASHED_STRING_SIZE = 2048;

/* `patterns` ends with nullptr. Ignores case; '*' also matches '/'. */
static bool matches_pattern(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

#define MATCHES_PATTERN(name, ...) matches_pattern(name, (const char *[]){__VA_ARGS__, nullptr})

enum entry_class apk_classify_entry(const struct zip_entry *entry)
{
    if (!text_starts_with(entry->name, "META-INF/"))
        return !apk_entry_is_content(entry) || text_equal(entry->name, "pinlist.meta")
                   ? ENTRY_SIGNATURE
                   : ENTRY_BUILD;
    const char *name = entry->name + strlen("META-INF/");
    if (text_equal(name, "com/android/otacert"))
        return ENTRY_SIGNATURE;
    if (strchr(name, '/'))
        return MATCHES_PATTERN(name, "channel*") ? ENTRY_CHANNEL : ENTRY_BUILD;
    if (!entry->size)
        return ENTRY_CHANNEL;
    if (!apk_entry_is_content(entry) || text_equal(name, "code_transparency_signed.jwt"))
        return ENTRY_SIGNATURE;
    if (MATCHES_PATTERN(name, "*.version", "*.kotlin_module"))
        return ENTRY_BUILD;
    return MATCHES_PATTERN(name, "*channel*") ? ENTRY_CHANNEL : ENTRY_AMBIGUOUS;
}

bool apk_entry_is_invariant(const struct zip_entry *entry)
{
    return apk_classify_entry(entry) == ENTRY_BUILD && !text_equal(entry->name, APK_MANIFEST);
}

static void remove_punctuation(char *text)
{
    char *output = text;
    for (; *text; text++)
        if (isalnum((unsigned char)*text))
            *output++ = *text;
    *output = 0;
}

enum meta_data_class apk_classify_meta_data(const struct xml *xml,
                                            const struct xml_element *element)
{
    if (!text_equal(element->name, "meta-data"))
        return META_DATA_NONE;
    char name[CLASS_NAME_SIZE];
    xml_get_string(xml, xml_find(xml, element, ANDROID_NAME), name, sizeof name);
    if (MATCHES_PATTERN(name, "android.*", "org.patchd.*"))
        return META_DATA_PLATFORM;
    if (MATCHES_PATTERN(name, "com.android.vending.splits*", "com.android.vending.derived.*",
                        "com.android.vending.sdk.*", "com.android.stamp.*",
                        "com.android.dynamic.apk.*"))
        return META_DATA_STORE;
    remove_punctuation(name);
    if (MATCHES_PATTERN(name, "*channel", "*channelid", "*channelname", "*channelvalue",
                        "*channelcode", "*channelno", "*market", "*marketid", "*marketname",
                        "afstore"))
        return MATCHES_PATTERN(name, "*notification*") ? META_DATA_OTHER : META_DATA_CHANNEL;
    if (MATCHES_PATTERN(name, "*tinkerid", "*buildid", "*builduuid", "*buildnumber", "*buildtime",
                        "*buildtimestamp", "*builddate", "*buildhash", "*buildrevision",
                        "*proguarduuid", "*mappingfileid", "*gitsha", "*githash", "*gitcommit",
                        "*gitrevision", "*commitid", "*commitsha", "*commithash"))
        return META_DATA_BUILD_ID;
    return META_DATA_OTHER;
}

bool apk_is_split_requirement(const char *attribute_name)
{
    return MATCHES_PATTERN(attribute_name, "requiredSplitTypes", "splitTypes", "isSplitRequired");
}

static void hash_number(crypto_generichash_state *state, uint64_t number)
{
    uint8_t bytes[8];
    store_u64(bytes, number);
    crypto_generichash_update(state, bytes, sizeof bytes);
}

static void hash_text(crypto_generichash_state *state, const char *text)
{
    crypto_generichash_update(state, (const uint8_t *)text, strlen(text) + 1);
}

/* Returns false if a string value is damaged or longer than MAX_HASHED_STRING_SIZE. */
static bool hash_element(crypto_generichash_state *state, const struct xml *xml,
                         const struct xml_element *element)
{
    hash_number(state, UINT64_C(1) << 32 | element->depth);
    hash_text(state, element->name);
    for (size_t i = 0; i < element->attribute_count; i++) {
        struct xml_attribute attribute = xml_get_attribute(xml, element, i);
        char name[XML_NAME_SIZE], value[MAX_HASHED_STRING_SIZE];
        string_pool_get(&xml->strings, attribute.name, name, sizeof name);
        if (apk_is_split_requirement(name))
            continue;
        hash_number(state, attribute.id);
        hash_text(state, attribute.id ? "" : name);
        hash_number(state, attribute.type);
        if (attribute.type == RES_VALUE_BOOLEAN)
            hash_number(state, attribute.data != 0);
        else if (attribute.type != RES_VALUE_STRING)
            hash_number(state, attribute.data);
        else if (xml_get_string(xml, attribute, value, sizeof value))
            hash_text(state, value);
        else
            return false;
    }
    return true;
}

/* Hashes values and not string pool indices, which a channel tool changes. A channel stamp may have
 * any name, so only the meta-data that is known to distinguish builds is included. */
static bool hash_manifest(crypto_generichash_state *state, const struct apk *apk)
{
    struct xml xml;
    struct error ignored; /* apk_open has read the same bytes */
    xml_open(buffer_span(&apk->manifest), &xml, &ignored);
    for (struct xml_element element; xml_next(&xml, &element);) {
        enum meta_data_class class =
            element.depth <= 2 ? apk_classify_meta_data(&xml, &element) : META_DATA_NONE;
        bool is_included =
            class == META_DATA_NONE || class == META_DATA_BUILD_ID || class == META_DATA_PLATFORM;
        if (is_included && !hash_element(state, &xml, &element))
            return false;
    }
    return true;
}

void apk_compute_build_identity(const struct apk *apk, uint8_t identity[APK_IDENTITY_SIZE])
{
    crypto_generichash_state state;
    crypto_generichash_init(&state, nullptr, 0, APK_IDENTITY_SIZE);
    for (size_t i = 0; i < apk->zip.count; i++) {
        const struct zip_entry *entry = &apk->zip.entries[i];
        if (!apk_entry_is_invariant(entry))
            continue;
        hash_text(&state, entry->name);
        hash_number(&state, entry->crc32);
        hash_number(&state, entry->size);
    }
    if (!hash_manifest(&state, apk))
        crypto_generichash_update(&state, apk->manifest.data, apk->manifest.size);
    crypto_generichash_final(&state, identity, APK_IDENTITY_SIZE);
}
