/* The methods of org.patchd.Native. A Java `long run` holds a struct patchd_run's address. */
#include <fcntl.h>
#include <jni.h>
#include <limits.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "instant.h"
#include "libraries.h"

/* The first parameters of a static native method. */
#define JNI_PARAMETERS JNIEnv *env __attribute__((unused)), jclass type __attribute__((unused))

enum { PACKAGE, DATA_DIR, DEVICE_PROTECTED_DIR, SOCKET, FIRST_APK };

/* A copy of a Java `String[] app`, and a struct patchd_app that points into it. */
struct app {
    char **strings;
    size_t count;
    struct patchd_app view;
};

union handle {
    jlong java;
    struct patchd_run *run;
};

static struct patchd_run *get_run(jlong java)
{
    return (union handle){.java = java}.run;
}

static void throw_io_exception(JNIEnv *env, const char *message)
{
    if ((*env)->ExceptionCheck(env))
        return;
    jclass type = (*env)->FindClass(env, "java/io/IOException");
    if (type)
        (*env)->ThrowNew(env, type, message);
}

/* Sets `copy` to a string for free(), or to NULL if `string` is null. Throws on failure. */
static bool copy_string(JNIEnv *env, jstring string, char **copy)
{
    *copy = NULL;
    if (!string)
        return true;
    *copy = calloc((size_t)(*env)->GetStringUTFLength(env, string) + 1, 1);
    if (*copy)
        (*env)->GetStringUTFRegion(env, string, 0, (*env)->GetStringLength(env, string), *copy);
    else
        throw_io_exception(env, "out of memory");
    return *copy;
}

/* Throws on failure. free_app must follow, even on failure. */
static bool copy_app(JNIEnv *env, jobjectArray strings, struct app *app)
{
    size_t count = (size_t)(*env)->GetArrayLength(env, strings);
    *app = (struct app){.strings = calloc(count, sizeof *app->strings)};
    if (!app->strings) {
        throw_io_exception(env, "out of memory");
        return false;
    }
    for (; app->count < count; app->count++) {
        jstring element = (*env)->GetObjectArrayElement(env, strings, (jsize)app->count);
        if (!copy_string(env, element, &app->strings[app->count]))
            return false;
        (*env)->DeleteLocalRef(env, element);
    }
    app->view = (struct patchd_app){
        .package = app->strings[PACKAGE],
        .data_dir = app->strings[DATA_DIR],
        .device_protected_dir = app->strings[DEVICE_PROTECTED_DIR],
        .socket = app->strings[SOCKET],
        .apks = (const char *const *)app->strings + FIRST_APK,
        .apk_count = count - FIRST_APK,
    };
    return true;
}

static void free_app(struct app *app)
{
    for (size_t i = 0; i < app->count; i++)
        free(app->strings[i]);
    free(app->strings);
}

static jlong start_run(JNI_PARAMETERS, jobjectArray strings, jint flags)
{
    union handle handle = {0};
    struct app app;
    struct patchd_error error;
    if (copy_app(env, strings, &app)) {
        app.view.flags = (unsigned)flags;
        if (patchd_start(&app.view, &handle.run, &error) != PATCHD_OK)
            throw_io_exception(env, error.message);
    }
    free_app(&app);
    return handle.java;
}

static jstring get_note(JNI_PARAMETERS, jlong run)
{
    return (*env)->NewStringUTF(env, patchd_note(get_run(run)));
}

static jlong get_patch_number(JNI_PARAMETERS, jlong run)
{
    const struct patchd_patch *patch = patchd_patch(get_run(run));
    return patch ? (jlong)patch->number : 0;
}

static bool set_string(JNIEnv *env, jobjectArray array, jsize index, const char *text)
{
    jstring string = (*env)->NewStringUTF(env, text);
    if (!string)
        return false;
    (*env)->SetObjectArrayElement(env, array, index, string);
    (*env)->DeleteLocalRef(env, string);
    return true;
}

static jobjectArray get_files(JNI_PARAMETERS, jlong run, jint role)
{
    const struct patchd_patch *patch = patchd_patch(get_run(run));
    jsize count = 0;
    for (size_t i = 0; i < patch->file_count; i++)
        count += (jint)patch->files[i].role == role;
    jclass string_type = (*env)->FindClass(env, "java/lang/String");
    jobjectArray pairs = (*env)->NewObjectArray(env, 2 * count, string_type, NULL);
    jsize index = 0;
    for (size_t i = 0; pairs && i < patch->file_count; i++) {
        const struct patchd_file *file = &patch->files[i];
        if ((jint)file->role != role)
            continue;
        if (!set_string(env, pairs, index, file->path) ||
            !set_string(env, pairs, index + 1, file->split))
            return NULL;
        index += 2;
    }
    return pairs;
}

static jstring get_library_directory(JNI_PARAMETERS, jlong run)
{
    const struct patchd_patch *patch = patchd_patch(get_run(run));
    const char *abi = libraries_get_abi(patch);
    if (!abi)
        return NULL;
    struct error error;
    if (!libraries_check(patch, &error)) {
        throw_io_exception(env, error.message);
        return NULL;
    }
    char directory[PATH_MAX];
    text_format(directory, sizeof directory, "%s/lib/%s", patch->directory, abi);
    return (*env)->NewStringUTF(env, directory);
}

static void preload_libraries(JNI_PARAMETERS, jlong run)
{
    struct error error;
    if (!libraries_preload(patchd_patch(get_run(run)), &error))
        throw_io_exception(env, error.message);
}

static void report_outcome(JNI_PARAMETERS, jlong run, jint outcome, jstring reason)
{
    char *text;
    struct patchd_error error;
    if (copy_string(env, reason, &text) &&
        patchd_report(get_run(run), (enum patchd_outcome)outcome, text, &error) != PATCHD_OK)
        throw_io_exception(env, error.message);
    free(text);
}

static void catch_crashes(JNI_PARAMETERS, jlong run)
{
    patchd_catch_crashes(get_run(run));
}

static void end_siblings(JNI_PARAMETERS, jlong run)
{
    patchd_end_siblings(get_run(run));
}

static void close_run(JNI_PARAMETERS, jlong run)
{
    patchd_close(get_run(run));
}

static void submit_file(JNIEnv *env, const struct app *app, const char *path)
{
    struct error cause;
    struct patchd_error error;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        error_set_errno(&cause, "cannot open %s", path);
        throw_io_exception(env, cause.message);
    } else if (patchd_submit(&app->view, fd, &error) != PATCHD_OK) {
        throw_io_exception(env, error.message);
    }
}

static void submit_bundle(JNI_PARAMETERS, jobjectArray strings, jstring file)
{
    struct app app;
    char *path = NULL;
    if (copy_app(env, strings, &app) && copy_string(env, file, &path) && path)
        submit_file(env, &app, path);
    free(path);
    free_app(&app);
}

static jlong await_patch(JNI_PARAMETERS, jobjectArray strings, jlong known, jint timeout_ms)
{
    struct app app;
    struct patchd_error error;
    uint64_t next = 0;
    int result = PATCHD_ERROR_TIMEOUT;
    if (copy_app(env, strings, &app))
        result = patchd_wait(&app.view, (uint64_t)known, timeout_ms, &next, &error);
    free_app(&app);
    if (result != PATCHD_OK && result != PATCHD_ERROR_TIMEOUT)
        throw_io_exception(env, error.message);
    return result == PATCHD_OK ? (jlong)next : known;
}

static jboolean start_instant(JNI_PARAMETERS, jlong run, jobject instant, jint sdk)
{
    return instant_start(&(struct instant){env, instant, get_run(run), sdk});
}

static void follow_instant(JNI_PARAMETERS, jlong run, jobject instant, jint sdk,
                           jobjectArray strings)
{
    struct app app;
    if (copy_app(env, strings, &app))
        instant_follow(&(struct instant){env, instant, get_run(run), sdk}, app.view);
    free_app(&app);
}

static jlong get_field_id(JNI_PARAMETERS, jobject field)
{
    return (jlong)(uintptr_t)(*env)->FromReflectedField(env, field);
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved __attribute__((unused)))
{
    static const JNINativeMethod methods[] = {
        {"start", "([Ljava/lang/String;I)J", (void *)start_run},
        {"getNote", "(J)Ljava/lang/String;", (void *)get_note},
        {"getPatchNumber", "(J)J", (void *)get_patch_number},
        {"getFiles", "(JI)[Ljava/lang/String;", (void *)get_files},
        {"getLibraryDirectory", "(J)Ljava/lang/String;", (void *)get_library_directory},
        {"preloadLibraries", "(J)V", (void *)preload_libraries},
        {"report", "(JILjava/lang/String;)V", (void *)report_outcome},
        {"catchCrashes", "(J)V", (void *)catch_crashes},
        {"endSiblings", "(J)V", (void *)end_siblings},
        {"close", "(J)V", (void *)close_run},
        {"startInstant", "(JLorg/patchd/Instant;I)Z", (void *)start_instant},
        {"followInstant", "(JLorg/patchd/Instant;I[Ljava/lang/String;)V", (void *)follow_instant},
        {"getFieldId", "(Ljava/lang/reflect/Field;)J", (void *)get_field_id},
        {"submit", "([Ljava/lang/String;Ljava/lang/String;)V", (void *)submit_bundle},
        {"awaitPatch", "([Ljava/lang/String;JI)J", (void *)await_patch},
    };
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) != JNI_OK)
        return JNI_ERR;
    jclass type = (*env)->FindClass(env, "org/patchd/Native");
    if (!type || (*env)->RegisterNatives(env, type, methods, COUNT_OF(methods)) != JNI_OK)
        return JNI_ERR;
    return JNI_VERSION_1_6;
}
