#include "format/dex/instruction.h"

const struct dex_opcode dex_opcodes[256] = {
    [0x00] = {DEX_FORMAT_10X, 1, DEX_NO_TABLE},          /* nop */
    [0x01] = {DEX_FORMAT_12X, 1, DEX_NO_TABLE},          /* move */
    [0x02] = {DEX_FORMAT_22X, 2, DEX_NO_TABLE},          /* move/from16 */
    [0x03] = {DEX_FORMAT_32X, 3, DEX_NO_TABLE},          /* move/16 */
    [0x04] = {DEX_FORMAT_12X, 1, DEX_NO_TABLE},          /* move-wide */
    [0x05] = {DEX_FORMAT_22X, 2, DEX_NO_TABLE},          /* move-wide/from16 */
    [0x06] = {DEX_FORMAT_32X, 3, DEX_NO_TABLE},          /* move-wide/16 */
    [0x07] = {DEX_FORMAT_12X, 1, DEX_NO_TABLE},          /* move-object */
    [0x08] = {DEX_FORMAT_22X, 2, DEX_NO_TABLE},          /* move-object/from16 */
    [0x09] = {DEX_FORMAT_32X, 3, DEX_NO_TABLE},          /* move-object/16 */
    [0x0A ... 0x0D] = {DEX_FORMAT_11X, 1, DEX_NO_TABLE}, /* move-result and move-exception */
    [0x0E] = {DEX_FORMAT_10X, 1, DEX_NO_TABLE},          /* return-void */
    [0x0F ... 0x11] = {DEX_FORMAT_11X, 1, DEX_NO_TABLE}, /* return */
    [0x12] = {DEX_FORMAT_11N, 1, DEX_NO_TABLE},          /* const/4 */
    [0x13] = {DEX_FORMAT_21S, 2, DEX_NO_TABLE},          /* const/16 */
    [0x14] = {DEX_FORMAT_31I, 3, DEX_NO_TABLE},          /* const */
    [0x15] = {DEX_FORMAT_21H, 2, DEX_NO_TABLE},          /* const/high16 */
    [0x16] = {DEX_FORMAT_21S, 2, DEX_NO_TABLE},          /* const-wide/16 */
    [0x17] = {DEX_FORMAT_31I, 3, DEX_NO_TABLE},          /* const-wide/32 */
    [0x18] = {DEX_FORMAT_51L, 5, DEX_NO_TABLE},          /* const-wide */
    [0x19] = {DEX_FORMAT_21H, 2, DEX_NO_TABLE},          /* const-wide/high16 */
    [0x1A] = {DEX_FORMAT_21C, 2, DEX_STRING_IDS},        /* const-string */
    [0x1B] = {DEX_FORMAT_31C, 3, DEX_STRING_IDS},        /* const-string/jumbo */
    [0x1C] = {DEX_FORMAT_21C, 2, DEX_TYPE_IDS},          /* const-class */
    [0x1D ... 0x1E] = {DEX_FORMAT_11X, 1, DEX_NO_TABLE}, /* monitor */
    [0x1F] = {DEX_FORMAT_21C, 2, DEX_TYPE_IDS},          /* check-cast */
    [0x20] = {DEX_FORMAT_22C, 2, DEX_TYPE_IDS},          /* instance-of */
    [0x21] = {DEX_FORMAT_12X, 1, DEX_NO_TABLE},          /* array-length */
    [0x22] = {DEX_FORMAT_21C, 2, DEX_TYPE_IDS},          /* new-instance */
    [0x23] = {DEX_FORMAT_22C, 2, DEX_TYPE_IDS},          /* new-array */
    [0x24] = {DEX_FORMAT_35C, 3, DEX_TYPE_IDS},          /* filled-new-array */
    [0x25] = {DEX_FORMAT_3RC, 3, DEX_TYPE_IDS},          /* filled-new-array/range */
    [0x26] = {DEX_FORMAT_31T, 3, DEX_NO_TABLE},          /* fill-array-data */
    [0x27] = {DEX_FORMAT_11X, 1, DEX_NO_TABLE},          /* throw */
    [0x28] = {DEX_FORMAT_10T, 1, DEX_NO_TABLE},          /* goto */
    [0x29] = {DEX_FORMAT_20T, 2, DEX_NO_TABLE},          /* goto/16 */
    [0x2A] = {DEX_FORMAT_30T, 3, DEX_NO_TABLE},          /* goto/32 */
    [0x2B ... 0x2C] = {DEX_FORMAT_31T, 3, DEX_NO_TABLE}, /* switch */
    [0x2D ... 0x31] = {DEX_FORMAT_23X, 2, DEX_NO_TABLE}, /* cmp */
    [0x32 ... 0x37] = {DEX_FORMAT_22T, 2, DEX_NO_TABLE}, /* if-test */
    [0x38 ... 0x3D] = {DEX_FORMAT_21T, 2, DEX_NO_TABLE}, /* if-testz */
    [0x3E ... 0x43] = {DEX_FORMAT_UNUSED, 1, DEX_NO_TABLE},
    [0x44 ... 0x51] = {DEX_FORMAT_23X, 2, DEX_NO_TABLE},   /* aget and aput */
    [0x52 ... 0x5F] = {DEX_FORMAT_22C, 2, DEX_FIELD_IDS},  /* iget and iput */
    [0x60 ... 0x6D] = {DEX_FORMAT_21C, 2, DEX_FIELD_IDS},  /* sget and sput */
    [0x6E ... 0x72] = {DEX_FORMAT_35C, 3, DEX_METHOD_IDS}, /* invoke */
    [0x73] = {DEX_FORMAT_UNUSED, 1, DEX_NO_TABLE},
    [0x74 ... 0x78] = {DEX_FORMAT_3RC, 3, DEX_METHOD_IDS}, /* invoke/range */
    [0x79 ... 0x7A] = {DEX_FORMAT_UNUSED, 1, DEX_NO_TABLE},
    [0x7B ... 0x8F] = {DEX_FORMAT_12X, 1, DEX_NO_TABLE}, /* unop */
    [0x90 ... 0xAF] = {DEX_FORMAT_23X, 2, DEX_NO_TABLE}, /* binop */
    [0xB0 ... 0xCF] = {DEX_FORMAT_12X, 1, DEX_NO_TABLE}, /* binop/2addr */
    [0xD0 ... 0xD7] = {DEX_FORMAT_22S, 2, DEX_NO_TABLE}, /* binop/lit16 */
    [0xD8 ... 0xE2] = {DEX_FORMAT_22B, 2, DEX_NO_TABLE}, /* binop/lit8 */
    [0xE3 ... 0xF9] = {DEX_FORMAT_UNUSED, 1, DEX_NO_TABLE},
    [0xFA] = {DEX_FORMAT_45CC, 4, DEX_METHOD_IDS},    /* invoke-polymorphic */
    [0xFB] = {DEX_FORMAT_4RCC, 4, DEX_METHOD_IDS},    /* invoke-polymorphic/range */
    [0xFC] = {DEX_FORMAT_35C, 3, DEX_CALL_SITE_IDS},  /* invoke-custom */
    [0xFD] = {DEX_FORMAT_3RC, 3, DEX_CALL_SITE_IDS},  /* invoke-custom/range */
    [0xFE] = {DEX_FORMAT_21C, 2, DEX_METHOD_HANDLES}, /* const-method-handle */
    [0xFF] = {DEX_FORMAT_21C, 2, DEX_PROTO_IDS},      /* const-method-type */
};

uint64_t dex_get_payload_size(struct span rest)
{
    struct cursor cursor = cursor_at(rest, 0);
    uint16_t ident = cursor_u16(&cursor);
    uint64_t size = cursor_u16(&cursor);
    switch (ident) {
    case DEX_PACKED_SWITCH_PAYLOAD:
        return 8 + 4 * size;
    case DEX_SPARSE_SWITCH_PAYLOAD:
        return 4 + 8 * size;
    case DEX_ARRAY_PAYLOAD:
        return 8 + (size * cursor_u32(&cursor) + 1) / 2 * 2;
    default:
        return 2;
    }
}
