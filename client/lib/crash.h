/* Records a fatal signal in the process's start file, then calls the previous handler. */
#pragma once

#include "monitor.h"

void crash_install_handlers(struct monitor *monitor);
/* After this returns, no signal handler accesses `monitor`. */
void crash_detach_monitor(struct monitor *monitor);
