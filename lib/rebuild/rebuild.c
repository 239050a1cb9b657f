#include "rebuild/rebuild.h"

#include "rebuild/native.h"
#include "rebuild/tinker/rebuild.h"

Patchd__StagedPatch *rebuild_outputs(const struct rebuild_input *input, struct error *error)
{
    return input->patch->loader == PATCHD__LOADER__LOADER_TINKER ? tinker_rebuild(input, error)
                                                                 : native_rebuild(input, error);
}

bool rebuild_get_payload_sizes(const Patchd__Patch *patch, struct payload_sizes *sizes,
                               struct error *error)
{
    *sizes = (struct payload_sizes){};
    bool ok = patch->loader == PATCHD__LOADER__LOADER_TINKER
                  ? tinker_add_payload_sizes(patch, sizes, error)
                  : native_add_payload_sizes(patch, sizes, error);
    sizes->other = patch->payload_size - sizes->dex - sizes->res - sizes->lib;
    return ok;
}
