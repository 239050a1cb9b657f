#include "replace.h"

#include <limits.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "instant.pb-c.h"
#include "ipc/message.h"
#include "redirect.h"

#define PROBE "Lorg/patchd/Probe;"
#define STRING "Ljava/lang/String;"

enum { PRIVATE = 0x2, MAX_STRUCTURE_SIZE = 128, MAX_PLAN_SIZE = 1 << 20 };

typedef ARRAY_OF(struct redirection) redirection_array;

struct java {
    JNIEnv *env;
    jobject instant;
    struct error *error;
};

static size_t field_flags_offset; /* the offset of the access flags in an ArtField */

static jmethodID get_method_id(JNIEnv *env, jobject object, const char *name, const char *type)
{
    return (*env)->GetMethodID(env, (*env)->GetObjectClass(env, object), name, type);
}

/* Clears a pending exception and converts it to java->error. Returns true if there was none. */
static bool check_exception(const struct java *java)
{
    JNIEnv *env = java->env;
    jthrowable thrown = (*env)->ExceptionOccurred(env);
    if (!thrown)
        return true;
    (*env)->ExceptionClear(env);
    jstring description =
        (*env)->CallObjectMethod(env, thrown, get_method_id(env, thrown, "toString", "()" STRING));
    (*env)->ExceptionClear(env);
    const char *text = description ? (*env)->GetStringUTFChars(env, description, NULL) : NULL;
    (*env)->ExceptionClear(env);
    error_set(java->error, ERROR_REFUSED, "%s", text ? text : "an exception was thrown");
    if (text)
        (*env)->ReleaseStringUTFChars(env, description, text);
    return false;
}

/* Calls a method of Instant that takes three strings and returns a long. */
static bool call_instant(const struct java *java, const char *name, const char *const texts[3],
                         jlong *result)
{
    JNIEnv *env = java->env;
    if ((*env)->PushLocalFrame(env, 16))
        return check_exception(java);
    jvalue strings[3] = {0};
    for (size_t i = 0; i < COUNT_OF(strings) && !(*env)->ExceptionCheck(env); i++)
        strings[i].l = (*env)->NewStringUTF(env, texts[i]);
    if (!(*env)->ExceptionCheck(env))
        *result = (*env)->CallLongMethodA(
            env, java->instant,
            get_method_id(env, java->instant, name, "(" STRING STRING STRING ")J"), strings);
    bool ok = check_exception(java);
    (*env)->PopLocalFrame(env, NULL);
    return ok;
}

/* Sets `address` to the member's ArtMethod or ArtField. */
static bool find_address(const struct java *java, const char *owner, const char *name,
                         const char *type, char **address)
{
    union {
        jlong java;
        char *pointer;
    } found = {0};
    bool ok = call_instant(java, *type == '(' ? "getArtMethod" : "getArtField",
                           (const char *[]){owner, name, type}, &found.java);
    *address = found.pointer;
    return (ok && found.pointer) || FAIL_IN(java->error, "cannot find %s%s", owner, name);
}

static bool find_member(const struct java *java, const Patchd__Member *member, char **address)
{
    return find_address(java, member->owner, member->name, member->type, address);
}

/* The access flags of a dex file, without visibility. */
enum { MODIFIERS = 0xFFF8 };

/* From two adjacent structures with known `modifiers`, computes the structure's `size` and the
 * offset of its access `flags`. */
static bool measure_layout(const char *first, const char *second, const uint32_t modifiers[2],
                           size_t *size, size_t *flags, struct error *error)
{
    *size = (size_t)(second - first);
    for (*flags = 0; *size <= MAX_STRUCTURE_SIZE && *flags + 4 <= *size; *flags += 4)
        if ((load_u32(first + *flags) & MODIFIERS) == modifiers[0] &&
            (load_u32(second + *flags) & MODIFIERS) == modifiers[1])
            return true;
    return FAIL(error, ERROR_UNSUPPORTED, "its structures are not laid out as expected");
}

static bool prepare_redirects(const struct java *java, int sdk)
{
    enum { VOLATILE = 0x40, TRANSIENT = 0x80, VARARGS = 0x80, ABSTRACT = 0x400 };
    struct art_layout layout = {.sdk = sdk};
    char *first, *second;
    size_t size;
    if (!find_address(java, PROBE, "first", "()V", &first) ||
        !find_address(java, PROBE, "second", "([I)V", &second) ||
        !measure_layout(first, second, (uint32_t[]){ABSTRACT, ABSTRACT | VARARGS}, &size,
                        &layout.method_flags, java->error))
        return false;
    /* The entry point is the last field, and that of an abstract method is the interpreter. */
    layout.entry = size - sizeof(void *);
    memcpy(&layout.interpreter, first + layout.entry, sizeof(void *));
    if (!layout.interpreter ||
        memcmp(first + layout.entry, second + layout.entry, sizeof(void *)) != 0)
        return FAIL(java->error, ERROR_UNSUPPORTED, "its entry points are not where expected");
    /* If ArtFields are inaccessible, only the patches that need a private field fail. */
    if (find_address(java, PROBE, "left", "I", &first) &&
        find_address(java, PROBE, "right", "I", &second) &&
        !measure_layout(first, second, (uint32_t[]){VOLATILE, TRANSIENT}, &size,
                        &field_flags_offset, java->error))
        return false;
    return redirect_prepare(&layout, java->error);
}

static bool check_probe_result(const struct java *java, jlong expected)
{
    jlong result = 0;
    return call_instant(java, "runProbe", (const char *[]){"", "", ""}, &result) &&
           (result == expected ||
            FAIL(java->error, ERROR_UNSUPPORTED,
                 "calls do not follow a method's entry point, as under a debugger"));
}

static bool test_runtime(const struct java *java, int sdk)
{
    struct redirection probes[2] = {0};
    if (!prepare_redirects(java, sdk) || !check_probe_result(java, 1) ||
        !find_address(java, PROBE, "target", "(J)J", &probes[0].method) ||
        !find_address(java, PROBE, "substitute", "(" PROBE "J)J", &probes[0].substitute) ||
        !find_address(java, PROBE, "callTarget", "()J", &probes[1].method))
        return false;
    bool ok =
        redirect_set_methods(probes, COUNT_OF(probes), java->error) && check_probe_result(java, 2);
    redirect_restore_methods();
    return ok && check_probe_result(java, 1);
}

static bool passes_self_test(const struct java *java, int sdk)
{
    static bool tested, passed;
    static struct error test_error;
    if (!tested)
        passed = test_runtime(&(struct java){java->env, java->instant, &test_error}, sdk);
    tested = true;
    return passed || FAIL(java->error, ERROR_UNSUPPORTED, "this runtime failed the self-test: %s",
                          test_error.message);
}

/* Appends the target of each replacement, in order, and then each caller. */
static bool find_targets(const struct java *java, const Patchd__InstantPlan *plan,
                         redirection_array *redirections)
{
    char *method;
    for (size_t i = 0; i < plan->n_replacements; i++) {
        if (!plan->replacements[i]->target || !plan->replacements[i]->substitute)
            return FAIL(java->error, ERROR_MALFORMED, "its plan is not complete");
        if (!find_member(java, plan->replacements[i]->target, &method))
            return false;
        array_push(redirections, (struct redirection){method, NULL});
    }
    /* Skips a caller that cannot be loaded, as in a split that is not installed: it cannot run. */
    for (size_t i = 0; i < plan->n_callers; i++)
        if (find_member(java, plan->callers[i], &method))
            array_push(redirections, (struct redirection){method, NULL});
    return array_check(redirections, java->error);
}

static bool clear_private_flags(const struct java *java, const Patchd__InstantPlan *plan)
{
    for (size_t i = 0; i < plan->n_opened; i++) {
        char *address;
        if (!find_member(java, plan->opened[i], &address))
            return false;
        if (*plan->opened[i]->type == '(')
            redirect_clear_flags(address, PRIVATE);
        else
            __atomic_fetch_and((uint32_t *)(void *)(address + field_flags_offset),
                               ~(uint32_t)PRIVATE, __ATOMIC_SEQ_CST);
    }
    return true;
}

/* ART sets the entry points of a class's static methods when it initializes the class. */
static bool initialize_if_static(const struct java *java, const Patchd__Member *method)
{
    jlong unused;
    return call_instant(java, "initializeIfStatic",
                        (const char *[]){method->owner, method->name, method->type}, &unused);
}

static bool load_substitutes(const struct java *java, const Patchd__InstantPlan *plan,
                             const char *dex, struct redirection *redirections)
{
    jlong unused;
    for (size_t i = 0; i < plan->n_classes; i++)
        if (!call_instant(java, "defineClass", (const char *[]){plan->classes[i], dex, ""},
                          &unused))
            return false;
    /* Must precede ART's verification of the code that accesses these members. */
    if (!clear_private_flags(java, plan))
        return false;
    for (size_t i = 0; i < plan->n_replacements; i++) {
        const Patchd__Replacement *pair = plan->replacements[i];
        if (!initialize_if_static(java, pair->substitute) ||
            !initialize_if_static(java, pair->target) ||
            !find_member(java, pair->substitute, &redirections[i].substitute))
            return false;
    }
    return true;
}

bool replace_methods(JNIEnv *env, jobject instant, const char *patch_directory, int sdk,
                     struct error *error)
{
    struct java java = {env, instant, error};
    char path[PATH_MAX];
    CLEANUP(buffer_free) struct buffer bytes = {0};
    text_format(path, sizeof path, "%s/instant/plan", patch_directory);
    if (!passes_self_test(&java, sdk) || !file_read(path, MAX_PLAN_SIZE, &bytes, error))
        return false;
    AUTO_FREE_MESSAGE Patchd__InstantPlan *plan =
        message_parse(&patchd__instant_plan__descriptor, buffer_span(&bytes), error);
    if (!plan)
        return false;
    text_format(path, sizeof path, "%s/instant/fix.dex", patch_directory);
    AUTO_FREE redirection_array redirections = {0};
    return find_targets(&java, plan, &redirections) &&
           load_substitutes(&java, plan, path, redirections.items) &&
           redirect_set_methods(redirections.items, redirections.count, error);
}
