#include "codec/elf/scan.h"

constexpr uint32_t MIN_POINTER = 4096;      /* smaller values are usually sizes or flags */
constexpr uint32_t MAX_ADRP_DISTANCE = 256; /* in bytes, to an instruction that uses its result */
constexpr uint32_t MAX_FDE_DISTANCE = 16;   /* from an FDE's CIE pointer to its last reference */

struct scan {
    const struct image *image;
    size_t region_index;
    struct region region;
    uint32_t start, end; /* file offsets of the requested range, inside the region */
    reference_visitor visit;
    void *context;
};

/* Returns 0 unless the word is entirely inside the region. */
static uint32_t read_word(const struct scan *scan, uint32_t offset)
{
    return offset - scan->region.offset <= scan->region.size - REFERENCE_SIZE
               ? load_u32(scan->image->bytes.data + offset)
               : 0;
}

static uint32_t read_target(const struct scan *scan, enum reference_kind kind, uint32_t offset)
{
    return reference_read_target(kind, read_word(scan, offset),
                                 reference_get_base(&scan->region, kind, offset));
}

/* Visits the reference if it is in the requested range. Returns whether `target` is valid. */
static bool report_target(const struct scan *scan, enum reference_kind kind, uint32_t offset,
                          uint32_t target)
{
    if (target >= scan->image->address_end)
        return false;
    if (offset >= scan->start && offset + REFERENCE_SIZE <= scan->end)
        scan->visit(scan->context, scan->region_index, (struct reference){offset, target, kind});
    return true;
}

static bool report_reference(const struct scan *scan, enum reference_kind kind, uint32_t offset)
{
    return report_target(scan, kind, offset, read_target(scan, kind, offset));
}

/* Returns scan->start minus up to `lookbehind` bytes, aligned down relative to the region. */
static uint32_t get_first_offset(const struct scan *scan, uint32_t lookbehind, uint32_t alignment)
{
    uint32_t relative_offset = scan->start - scan->region.offset;
    return scan->region.offset + (relative_offset > lookbehind ? relative_offset - lookbehind : 0) /
                                     alignment * alignment;
}

static bool a64_adds_low_12(uint32_t word)
{
    return (word & 0xFFC00000) == 0x91000000 || (word & 0x3B000000) == 0x39000000;
}

/* Returns whether the instruction `word` returns, or may overwrite the register `reg`. */
static bool a64_ends_live_range(uint32_t word, uint32_t reg)
{
    bool is_call = (word & 0xFC000000) == 0x94000000 || (word & 0xFFFFFC1F) == 0xD63F0000;
    if (is_call)
        return reg < 19;
    bool is_branch = (word & 0x1C000000) == 0x14000000, is_return = word == 0xD65F03C0;
    bool is_store = (word & 0x0A400000) == 0x08000000,
         is_vector = (word & 0x0C000000) == 0x0C000000;
    return is_return || (!is_branch && !is_store && !is_vector && (word & 31) == reg);
}

/* ADRP loads a page address, and each instruction that uses it adds the low 12 bits. The ADRP's
 * own target is that of its first use. */
static void scan_a64_page(const struct scan *scan, uint32_t offset)
{
    uint32_t reg = read_word(scan, offset) & 31,
             page = read_target(scan, REFERENCE_A64_PAGE, offset);
    uint32_t target = page;
    bool is_used = false;
    for (uint32_t use_offset = offset + 4; use_offset <= offset + MAX_ADRP_DISTANCE;
         use_offset += 4) {
        uint32_t word = read_word(scan, use_offset);
        if (a64_adds_low_12(word) && (word >> 5 & 31) == reg) {
            uint32_t address = page + read_target(scan, REFERENCE_A64_LOW_12, use_offset);
            report_target(scan, REFERENCE_A64_LOW_12, use_offset, address);
            target = is_used ? target : address;
            is_used = true;
        }
        if (a64_ends_live_range(word, reg))
            break;
    }
    report_target(scan, REFERENCE_A64_PAGE, offset, target);
}

static void scan_a64(const struct scan *scan)
{
    for (uint32_t offset = get_first_offset(scan, MAX_ADRP_DISTANCE, 4); offset < scan->end;
         offset += 4) {
        uint32_t word = read_word(scan, offset);
        if ((word & 0x7C000000) == 0x14000000)
            report_reference(scan, REFERENCE_A64_BRANCH, offset);
        else if ((word & 0x9F000000) == 0x90000000)
            scan_a64_page(scan, offset);
        else if ((word & 0x9F000000) == 0x10000000)
            report_reference(scan, REFERENCE_A64_ADR, offset);
    }
}

static void scan_a32(const struct scan *scan)
{
    for (uint32_t offset = get_first_offset(scan, 0, 4); offset < scan->end; offset += 4)
        if ((read_word(scan, offset) & 0xFE000000) == 0xEA000000)
            report_reference(scan, REFERENCE_A32_BRANCH, offset);
}

/* BL, BLX and B.W. */
static void scan_t32(const struct scan *scan)
{
    for (uint32_t offset = get_first_offset(scan, 0, 2); offset < scan->end; offset += 2) {
        uint32_t word = read_word(scan, offset);
        if ((word & 0x8000F800) == 0x8000F000 && word & 0x50000000 &&
            report_reference(scan, REFERENCE_T32_BRANCH, offset))
            offset += 2;
    }
}

/* Matches the two bytes before the displacement of a near call, a near jump or a common
 * RIP-relative instruction. */
static bool x86_precedes_displacement(uint8_t before_last, uint8_t last)
{
    if (last == 0xE8 || last == 0xE9 || (before_last == 0x0F && (last & 0xF0) == 0x80))
        return true;
    return (last & 0xC7) == 0x05 &&
           (before_last == 0x8B || before_last == 0x8D || before_last == 0x89 ||
            before_last == 0xFF || before_last == 0x10 || before_last == 0x28 ||
            before_last == 0x6F);
}

static void scan_x86(const struct scan *scan)
{
    const uint8_t *bytes = scan->image->bytes.data;
    for (uint32_t offset = get_first_offset(scan, 2, 1) + 2; offset < scan->end; offset++)
        if (x86_precedes_displacement(bytes[offset - 2], bytes[offset - 1]) &&
            report_reference(scan, REFERENCE_FROM_END, offset))
            offset += REFERENCE_SIZE;
}

static void scan_pointers(const struct scan *scan)
{
    uint32_t width = scan->region.kind == REGION_POINTERS_64 ? 8 : 4;
    for (uint32_t offset = get_first_offset(scan, 0, width); offset < scan->end; offset += width)
        if (read_word(scan, offset) >= MIN_POINTER && (width == 4 || !read_word(scan, offset + 4)))
            report_reference(scan, REFERENCE_ABSOLUTE, offset);
}

/* An FDE is recognized by its backward pointer to a CIE, which has a nonzero length, an id of 0,
 * version 1 and an augmentation string that starts with 'z'. */
static void scan_eh_frame(const struct scan *scan)
{
    for (uint32_t offset = get_first_offset(scan, MAX_FDE_DISTANCE, 4); offset < scan->end;
         offset += 4) {
        uint32_t cie = offset - read_word(scan, offset);
        if (cie >= offset || cie % 4 != offset % 4 || !read_word(scan, cie) ||
            read_word(scan, cie + 4) || (read_word(scan, cie + 8) & 0xFFFF) != ('z' << 8 | 1))
            continue;
        report_reference(scan, REFERENCE_BACKWARD, offset);
        report_reference(scan, REFERENCE_RELATIVE, offset + 4);
        uint32_t augmentation_size = read_word(scan, offset + 12) & 0xFF;
        if ((augmentation_size == 4 || augmentation_size == 8) && read_word(scan, offset + 13))
            report_reference(scan, REFERENCE_RELATIVE, offset + 13);
    }
}

static void scan_eh_frame_hdr(const struct scan *scan)
{
    for (uint32_t offset = get_first_offset(scan, 0, 4); offset < scan->end; offset += 4)
        if (offset - scan->region.offset >= 12)
            report_reference(scan, REFERENCE_IN_TABLE, offset);
}

/* An entry's second word is no reference if it is 1 (EXIDX_CANTUNWIND) or has its top bit set. */
static void scan_arm_exidx(const struct scan *scan)
{
    for (uint32_t offset = get_first_offset(scan, 0, 4); offset < scan->end; offset += 4)
        if (read_word(scan, offset) != 1 && !(read_word(scan, offset) >> 31))
            report_reference(scan, REFERENCE_RELATIVE_31, offset);
}

void scan_references(const struct image *image, size_t start, size_t end, reference_visitor visit,
                     void *context)
{
    static void (*const scanners[REGION_KIND_COUNT])(const struct scan *) = {
        [REGION_A64] = scan_a64,
        [REGION_A32] = scan_a32,
        [REGION_T32] = scan_t32,
        [REGION_X86] = scan_x86,
        [REGION_POINTERS_32] = scan_pointers,
        [REGION_POINTERS_64] = scan_pointers,
        [REGION_EH_FRAME] = scan_eh_frame,
        [REGION_EH_FRAME_HDR] = scan_eh_frame_hdr,
        [REGION_ARM_EXIDX] = scan_arm_exidx,
    };
    for (size_t i = 0; i < image->region_count; i++) {
        struct region region = image->regions[i];
        size_t scan_start = max_size(start, region.offset),
               scan_end = min_size(end, region.offset + region.size);
        if (scan_start + REFERENCE_SIZE <= scan_end)
            scanners[region.kind](&(struct scan){image, i, region, (uint32_t)scan_start,
                                                 (uint32_t)scan_end, visit, context});
    }
}
