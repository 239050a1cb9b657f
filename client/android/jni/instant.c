#include "instant.h"

#include <limits.h>
#include <unistd.h>

#include "base/span.h"
#include "redirect.h"
#include "replace.h"

enum { FIRST_RETRY_MS = 100, MAX_RETRY_MS = 30000 };

static bool has_role(const struct patchd_patch *patch, enum patchd_role role)
{
    for (size_t i = 0; patch && i < patch->file_count; i++)
        if (patch->files[i].role == role)
            return true;
    return false;
}

static bool has_code(const struct patchd_patch *patch)
{
    return has_role(patch, PATCHD_DEX) || has_role(patch, PATCHD_CODE);
}

static uint64_t get_patch_number(const struct patchd_run *run)
{
    return patchd_patch(run) ? patchd_patch(run)->number : 0;
}

/* Applies the instant part of the patch of `source`. A failure keeps the current replacements. */
static bool apply_instant_part(const struct instant *instant, const struct patchd_run *source)
{
    struct error error = {.message = "the process runs another patch's code, and needs a restart"};
    /* Replace nothing unless the attempt is recorded, since its crashes could not be counted. */
    bool ok = !has_code(patchd_patch(instant->run)) &&
              (patchd_report_instant(instant->run, source, PATCHD_INSTANT_TRYING, NULL, NULL) ==
                   PATCHD_OK ||
               FAIL(&error, ERROR_SYSTEM, "the attempt could not be recorded")) &&
              replace_methods(instant->env, instant->java, patchd_patch(source)->directory,
                              instant->sdk, &error);
    patchd_report_instant(instant->run, source, ok ? PATCHD_INSTANT_APPLIED : PATCHD_INSTANT_NONE,
                          ok ? NULL : error.message, NULL);
    return ok;
}

bool instant_start(const struct instant *instant)
{
    const struct patchd_patch *patch = patchd_patch(instant->run);
    return has_role(patch, PATCHD_INSTANT) && !has_code(patch) &&
           apply_instant_part(instant, instant->run);
}

/* Returns false if the instant part of `next` could not be applied. */
static bool switch_patch(const struct instant *instant, const struct patchd_run *next)
{
    bool runs_its_code = get_patch_number(next) == get_patch_number(instant->run) &&
                         has_code(patchd_patch(instant->run));
    if (has_role(patchd_patch(next), PATCHD_INSTANT) && !runs_its_code)
        return apply_instant_part(instant, next);
    redirect_restore_methods();
    patchd_report_instant(instant->run, NULL, PATCHD_INSTANT_NONE, NULL, NULL);
    return true;
}

/* Changes to the patch of `next`, or to its fallback if a failure to apply it has blocked it.
 * Closes `next`. Returns the number of the last patch tried. */
static uint64_t switch_to_best_patch(const struct instant *instant, const struct patchd_app *app,
                                     struct patchd_run *next, uint64_t current)
{
    while (get_patch_number(next) != current) {
        current = get_patch_number(next);
        if (switch_patch(instant, next))
            break;
        patchd_close(next);
        patchd_start(app, &next, NULL);
        /* The daemon would not announce a revocation of the previous patch, so withdraw it now. */
        if (get_patch_number(next) == current)
            redirect_restore_methods();
    }
    patchd_close(next);
    return current;
}

void instant_follow(const struct instant *instant, struct patchd_app app)
{
    uint64_t known = get_patch_number(instant->run), current = known;
    app.flags = PATCHD_LOOK_AHEAD;
    for (unsigned retry_ms = FIRST_RETRY_MS;;) {
        uint64_t announced;
        struct patchd_run *next = NULL;
        if (patchd_wait(&app, known, INT_MAX, &announced, NULL) != PATCHD_OK ||
            patchd_start(&app, &next, NULL) != PATCHD_OK) {
            usleep(retry_ms * 1000);
            retry_ms = (unsigned)min_size(2 * (size_t)retry_ms, MAX_RETRY_MS);
            continue;
        }
        retry_ms = FIRST_RETRY_MS;
        current = switch_to_best_patch(instant, &app, next, current);
        /* The daemon's patch may have changed since `announced`, and may change back to it. */
        if (current != announced)
            usleep(FIRST_RETRY_MS * 1000);
        known = current == announced || known == current ? announced : current;
    }
}
