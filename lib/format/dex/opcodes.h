/* Opcodes of instructions that refer to a type, a field or a method. */
#pragma once

enum {
    OP_NEW_INSTANCE = 0x22,
    OP_FIRST_IPUT = 0x59,
    OP_FIRST_SGET = 0x60,
    OP_FIRST_SPUT = 0x67,
    OP_INVOKE_VIRTUAL = 0x6E,
    OP_INVOKE_SUPER,
    OP_INVOKE_DIRECT,
    OP_INVOKE_STATIC,
    OP_INVOKE_INTERFACE,
    OP_INVOKE_VIRTUAL_RANGE = 0x74, /* and the other four, in the same order */
    OP_FIRST_DYNAMIC = 0xFA,        /* method handles and call sites */
};
