/* Start files. Each process of the app creates one and holds its flock until it ends. The next
 * start reads the outcome from each unlocked file, so even a killed process is counted. */
#pragma once

#include "staging/health.h"

#define STARTS_DIRECTORY "patchd.starts"

enum start_phase {
    PHASE_STARTING,
    PHASE_OVERLAPPING, /* began during another start; a kill counts only for that one */
    PHASE_CONFIRMED,
    PHASE_SETTLED,          /* the outcome is already in the health file, or does not count */
    PHASE_HUNG,             /* still unconfirmed after HANG_TIMEOUT_MS */
    PHASE_FAILED,           /* reported a crash while the health file was locked */
    PHASE_SIGNALLED = 0x80, /* plus the number of the fatal signal */
};

struct start {
    struct attempt attempt;
    int64_t start_time; /* monotonic ms */
    int32_t pid;
    uint8_t phase;
};

/* A summary of the app's running processes. */
struct siblings {
    bool starting;   /* one of them is unconfirmed and began less than a minute ago */
    bool any;        /* at least one is running */
    uint64_t number; /* the patch of the main process, or else of any other */
};

/* Adds the outcomes of ended processes to `health`, removes their files, and summarizes the others
 * in `siblings`. The caller must hold the flock on `directory`. */
void starts_reap(int directory, struct health *health, struct siblings *siblings);

/* Creates and locks a start file. Returns its descriptor, or -1. */
int start_create(int directory, const struct attempt *attempt, enum start_phase phase,
                 struct error *error);
/* Async-signal-safe. */
void start_set_phase(int file, uint8_t phase);
/* Call when the process changes to a different patch after its start. */
void start_set_attempt(int file, const struct attempt *attempt);

/* Kills the other processes whose patch is not `number`. Returns the number killed. */
unsigned starts_kill_siblings(int directory, uint64_t number);
