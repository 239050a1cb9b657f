/* Staging for Tinker's own loader, which also writes the state file and removes patches: see
 * docs/tinker.md. The caller must hold the lock on `tinker`. These functions change nothing in an
 * app that has had no Tinker patch from patchd, and remove no patch that the app installed
 * itself. */
#pragma once

#include "staging/record.h"

/* Records in the health file whether the loader has loaded or rejected the last offered patch. */
void tinker_loader_observe(int tinker, int64_t deadline);

/* `runnable` lists the patches that may run, best first; the first must be staged. Names that patch
 * in the state file, or withdraws the last offer if the list is empty or the patch is for another
 * loader. Afterwards no process can load a patch outside `runnable`. Also removes the directories
 * of earlier offers that the state file no longer names. */
NODISCARD bool tinker_loader_offer(int tinker, const Patchd__Record *runnable, int64_t deadline,
                                   struct error *error);

/* Whether the state file, as last written, makes the main or a secondary process load `patch`. */
bool tinker_loader_can_load(int tinker, const Patchd__StagedPatch *patch);
