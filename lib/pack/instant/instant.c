#include "pack/instant/instant.h"

#include "base/text.h"
#include "instant.pb-c.h"
#include "ipc/message.h"
#include "pack/instant/linker.h"

#define OPT_IN_KEY "org.patchd.instant"

static Patchd__Member make_member_message(struct symbol id)
{
    Patchd__Member member = PATCHD__MEMBER__INIT;
    member.owner = (char *)id.owner;
    member.name = (char *)id.name;
    member.type = (char *)id.type;
    return member;
}

static void write_members(const declaration_array *members, bool are_callers, struct buffer *plan)
{
    FOR_EACH (declaration, members) {
        Patchd__Member member = make_member_message(declaration->id);
        Patchd__InstantPlan fragment = PATCHD__INSTANT_PLAN__INIT;
        fragment.callers = fragment.opened = (Patchd__Member *[]){&member};
        fragment.n_callers = are_callers;
        fragment.n_opened = !are_callers;
        message_append(plan, &fragment);
    }
}

/* Protobuf merges concatenated messages, so each element is appended as a separate InstantPlan. */
static void write_plan(const struct linker *linker, const declaration_array *callers,
                       struct buffer *plan)
{
    const Patchd__InstantPlan empty = PATCHD__INSTANT_PLAN__INIT;
    FOR_EACH (class, &linker->builder.classes) {
        Patchd__InstantPlan fragment = empty;
        fragment.classes = (char **)&class->type;
        fragment.n_classes = 1;
        message_append(plan, &fragment);
    }
    FOR_EACH (pair, &linker->replacements) {
        Patchd__Member target = make_member_message(pair->target.id);
        Patchd__Member substitute = make_member_message(pair->substitute);
        Patchd__Replacement replacement = PATCHD__REPLACEMENT__INIT;
        replacement.target = &target;
        replacement.substitute = &substitute;
        Patchd__InstantPlan fragment = empty;
        fragment.replacements = (Patchd__Replacement *[]){&replacement};
        fragment.n_replacements = 1;
        message_append(plan, &fragment);
    }
    write_members(callers, true, plan);
    write_members(&linker->opened_members, false, plan);
}

static void report_runtime_effects(const struct apk *base, const declaration_array *callers,
                                   struct diagnostics *diagnostics)
{
    size_t count = callers->count;
    if (count)
        diagnostics_add(diagnostics, DIAGNOSTIC_NOTE,
                        "%zu calling method%s will be interpreted while the instant fix is active, "
                        "as ART may have inlined the old code there",
                        count, count == 1 ? "" : "s");
    char value[sizeof "true"];
    if (!apk_get_meta_data(base, OPT_IN_KEY, value, sizeof value) || !text_equal(value, "true"))
        diagnostics_add(diagnostics, DIAGNOSTIC_WARNING,
                        "the base's manifest does not set the meta-data " OPT_IN_KEY
                        " to true, so the fix will wait for the app's next start");
}

static bool write_part(struct linker *linker, const struct apk *base, struct instant_part *part,
                       struct error *error)
{
    struct program *program = linker->program;
    AUTO_FREE declaration_array callers = {};
    linker_check_side_effects(linker);
    if (!linker_find_callers(linker, &callers, error) ||
        !diagnostics_check(program->diagnostics, error) ||
        !dex_builder_write(&linker->builder, &program->arena, &part->dex, error))
        return false;
    write_plan(linker, &callers, &part->plan);
    report_runtime_effects(base, &callers, program->diagnostics);
    return buffer_check(&part->plan, error) && (!program->arena.failed || FAIL_MEMORY(error));
}

bool instant_build_part(const struct pack_request *request, const char *fix_path,
                        const char *mapping_path, struct diagnostics *diagnostics,
                        struct instant_part *part, struct error *error)
{
    CLEANUP(build_close) struct build base;
    CLEANUP(program_close) struct program program = {};
    CLEANUP(linker_free) struct linker linker = {};
    return build_open(request->base, &base, error) &&
           program_open(&base, fix_path, mapping_path, diagnostics, &program, error) &&
           (linker_link_fix(&program, request->number, &linker, error) ||
            FAIL_IN(error, "%s", fix_path)) &&
           write_part(&linker, base.apks, part, error);
}
