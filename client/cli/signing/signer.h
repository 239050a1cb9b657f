/* The signing flags, shared by every command that writes a bundle or a signed command. */
#pragma once

#include "base/buffer.h"
#include "cli/arguments.h"

/* Files written next to an unsigned FILE: the message for minisign, and its digest for a plain
 * Ed25519 signer. */
#define MESSAGE_SUFFIX ".tosign"
#define DIGEST_SUFFIX ".digest"

extern const struct flag signer_flags[];

[[nodiscard]] enum exit_status signer_check_flags(const struct arguments *arguments);
/* Signs `file`, which starts with a bundle head, in place. May prompt for a password. Does nothing
 * with --unsigned. */
[[nodiscard]] bool signer_sign_file(const struct arguments *arguments, struct buffer *file,
                                    struct error *error);
/* Writes `file` to `path`, unless another flag names the same file. With --unsigned, also writes
 * the message and digest files, and prints the commands that sign them. */
[[nodiscard]] bool signer_write_file(const struct arguments *arguments, const char *path,
                                     struct span file, struct error *error);
