/* Reports the progress of a change. For a single device without --json, each message is printed
 * immediately. Otherwise the messages are joined in session->progress, for the device's row. */
#pragma once

#include "cli/device/fleet.h"

bool progress_is_immediate(const struct device_session *session);
void progress_report(struct device_session *session, const char *format, ...) PRINTF_LIKE(2, 3);
void progress_report_patch(struct device_session *session, const Patchd__PatchStatus *row);
/* A device_operation.finish callback: prints the device's row in multi-device text output. */
void progress_print_row(struct device_session *session, const void *context);
