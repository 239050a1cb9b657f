/* The access_flags of classes, fields and methods. */
#pragma once

enum access {
    ACCESS_PUBLIC = 0x1,
    ACCESS_PRIVATE = 0x2,
    ACCESS_PROTECTED = 0x4,
    ACCESS_STATIC = 0x8,
    ACCESS_FINAL = 0x10,
    ACCESS_NATIVE = 0x100,
    ACCESS_INTERFACE = 0x200,
    ACCESS_ABSTRACT = 0x400,
    ACCESS_SYNTHETIC = 0x1000,
    ACCESS_CONSTRUCTOR = 0x10000,
    ACCESS_DIRECT = ACCESS_PRIVATE | ACCESS_STATIC | ACCESS_CONSTRUCTOR, /* any of them */
};
