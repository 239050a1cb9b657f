/* Defers SIGHUP, SIGINT, SIGPIPE and SIGTERM while any thread has cleanup pending. Calls nest
 * across threads; the last interrupt_resume delivers a deferred signal. */
#pragma once

/* Does not return if one of these signals is already pending. */
void interrupt_defer();
void interrupt_resume();
