"""Seeded pairs of smali programs that use every kind of dex item. They assemble, but do not run."""
import dataclasses
import random
import struct
from pathlib import Path

WORDS = [f"{first}{second}" for first in "bcdfghklmnprstvwz" for second in ("a", "é", "ox", "日")]
PRIMITIVES = "ZBSCIF"


@dataclasses.dataclass(frozen=True)
class Pair:
    seed: int
    classes: int = 40
    # Counts of filler items that sort before the program's own, in the old and the new file.
    strings: tuple = (0, 0)
    types: tuple = (0, 0)
    polymorphic: bool = False  # needs dex 039


class Writer:
    """Generates the smali of one class. The output is deterministic for a given `name`."""

    def __init__(self, pair, number, name):
        self.pair, self.number = pair, number
        self.random = random.Random(f"{pair.seed} {name}")
        self.labels = 0

    def repeat(self, make, maximum):
        return [make() for _ in range(self.random.randint(0, maximum))]

    def pick_word(self):
        return self.random.choice(WORDS) + str(self.random.randrange(4))

    def new_label(self):
        self.labels += 1
        return f":l{self.labels}"

    def pick_class(self, below=None):
        # Permuted, so that name order differs from inheritance order.
        return f"Lp/C{self.random.randrange(below or self.pair.classes) * 37 % 101};"

    def pick_type(self):
        return self.random.choice([self.pick_class(), "[" + self.pick_class(), *PRIMITIVES[3:]])

    def pick_field(self):
        return f"{self.pick_class()}->{self.pick_word()}:{self.pick_type()}"

    def pick_proto(self):
        return f"({''.join(self.repeat(self.pick_type, 3))}){self.pick_type()}"

    def pick_method(self):
        return f"{self.pick_class()}->{self.pick_word()}{self.pick_proto()}"

    def pick_integer(self, bits):
        edge = 1 << self.random.randrange(bits)
        return self.random.choice([edge - 1, -edge, self.random.randrange(-edge, edge)])

    def pick_value(self, depth=0):
        kinds = [
            lambda: f"{self.pick_integer(8)}t", lambda: f"{self.pick_integer(16)}s",
            lambda: str(self.pick_integer(32)), lambda: f"{self.pick_integer(64)}L",
            lambda: f"'\\u{self.pick_integer(16) & 0xFFFF:04x}'",
            lambda: f"{self.pick_integer(9) / 8}f",
            lambda: str(self.pick_integer(20) / 3), lambda: f'"{self.pick_word()}"',
            self.pick_class,
            self.pick_field, self.pick_method, lambda: f".enum {self.pick_field()}",
            lambda: self.random.choice(["null", "true", "false", "NaNf", "-Infinity"])]
        if depth < 3:
            kinds += [lambda: "{" + ", ".join(self.repeat(lambda: self.pick_value(depth + 1), 4))
                      + "}",
                      lambda: self.emit_annotation("subannotation", "", depth + 1)]
        return self.random.choice(kinds)()

    def emit_annotation(self, directive="annotation", visibility="runtime", depth=0):
        elements = {self.pick_word(): self.pick_value(depth)
                    for _ in range(self.random.randrange(4))}
        lines = "".join(f"{name} = {value}\n" for name, value in elements.items())
        return f".{directive} {visibility} {self.pick_class()}\n{lines}.end {directive}"

    def emit_annotations(self):
        return self.emit_annotation() if self.random.random() < 0.3 else ""

    def emit_strings(self, count):
        return "\n".join(f'const-string v0, "{self.pick_word()}"' for _ in range(count))

    def pick_registers(self, minimum=0):
        count = self.random.randint(minimum, 5)
        return ", ".join(f"v{self.random.randrange(8)}" for _ in range(count))

    def emit_jump(self):
        """Emits a jump whose distance is near the limit of a one-byte offset."""
        target, body = self.new_label(), self.emit_strings(self.random.randint(45, 66))
        return self.random.choice([f"goto {target}\n{body}\n{target}\nnop",
                                   f"{target}\n{body}\ngoto {target}"])

    def emit_branch(self):
        target = self.new_label()
        opcode = self.random.choice(["if-eqz v1,", "if-lt v1, v2,", "goto", "goto/16", "goto/32"])
        return f"{opcode} {target}\n{self.emit_strings(2)}\n{target}\nnop"

    def emit_switch(self, tables):
        table, cases = self.new_label(), [self.new_label()
                                          for _ in range(self.random.randint(1, 4))]
        kind = self.random.choice(["packed", "sparse"])
        rows = ["3", *cases] if kind == "packed" else [
            f"{7 * key} -> {case}" for key, case in enumerate(cases)]
        tables.append("\n".join([table, f".{kind}-switch", *rows, f".end {kind}-switch"]))
        return "\n".join([f"{kind}-switch v1, {table}",
                          *(f"{case}\n{self.emit_strings(2)}" for case in cases)])

    def emit_array(self, tables):
        table = self.new_label()
        tables.append(f"{table}\n.array-data {self.random.choice([1, 2, 4, 8])}\n"
                      f"{' '.join(self.repeat(lambda: str(self.pick_integer(7)), 5))}"
                      "\n.end array-data")
        return f"fill-array-data v1, {table}"

    def emit_try_block(self):
        start, end = self.new_label(), self.new_label()
        kinds = sorted({f".catch {self.pick_class()}" for _ in range(self.random.randint(1, 3))})
        catches = [f"{kind} {{{start} .. {end}}} {end}"
                   for kind in kinds + self.repeat(lambda: ".catchall", 1)]
        return "\n".join([start, f"sget v0, {self.pick_field()}", end, *catches, "nop"])

    def emit_statement(self, tables):
        kinds = [
            self.emit_jump, self.emit_branch, self.emit_try_block, lambda: self.emit_switch(tables),
            lambda: self.emit_array(tables), lambda: self.emit_strings(1),
            lambda: f'const-string/jumbo v0, "{self.pick_word()}"',
            lambda: f"const-class v0, {self.pick_class()}",
            lambda: f"instance-of v0, v1, {self.pick_class()}",
            lambda: f"filled-new-array {{{self.pick_registers()}}}, [{self.pick_class()}",
            lambda: f"iput-object v0, v1, {self.pick_field()}",
            lambda: f"invoke-static {{{self.pick_registers()}}}, {self.pick_method()}",
            lambda: f"invoke-virtual/range {{v0 .. v6}}, {self.pick_method()}",
            lambda: f"const-wide v0, {self.pick_integer(64)}L", lambda: "move/16 v1, v2",
            lambda: f".line {self.random.randrange(1, 900)}\nnop",
            lambda: f'.local v1, "{self.pick_word()}":{self.pick_type()}\nnop\n.end local v1\nnop',
            lambda: f'.local v2, "{self.pick_word()}":{self.pick_type()}, '
                    f'"{self.pick_word()}"\nnop',
            lambda: f'.source "{self.pick_word()}"\n.prologue\nnop']
        if self.pair.polymorphic:
            kinds += [
                lambda: f"invoke-polymorphic {{{self.pick_registers(1)}}}, {self.pick_method()}, "
                        + self.pick_proto(),
                lambda: f"invoke-polymorphic/range {{v0 .. v6}}, {self.pick_method()}, "
                        f"{self.pick_proto()}",
                lambda: f"const-method-type v0, {self.pick_proto()}"]
        return self.random.choice(kinds)()

    def define_method(self, name):
        tables = []
        body = self.repeat(lambda: self.emit_statement(tables), 5)
        return "\n".join([
            f".method public {self.random.choice(['static', ''])} {name}(I{self.pick_type()})V",
            ".registers 12", f'.param p1, "{self.pick_word()}"', self.emit_annotations(),
            ".end param",
            self.emit_annotations(), *body, "return-void", *tables, ".end method"])

    def define_field(self, name):
        static = self.random.random() < 0.5
        return (f".field {'static' * static} {name}:{self.pick_type()} "
                f"{f'= {self.pick_value()}' if static else ''}\n"
                f"{self.emit_annotations()}\n.end field")

    def emit_header(self):
        parent = self.pick_class(self.number) if self.number else "Ljava/lang/Object;"
        maximum = 2 if self.number else 0
        interfaces = sorted(set(self.repeat(lambda: self.pick_class(self.number), maximum)))
        return "\n".join([f".class Lp/C{self.number * 37 % 101};", f".super {parent}",
                          *(f".implements {name}" for name in interfaces), *self.repeat(
                              lambda: f'.source "{self.pick_word()}"', 1), self.emit_annotations()])


def format_class(pair, number, new):
    """Returns a class's smali. 10% of its members change in the new file, and 10% exist in one file
    only."""
    parts = []
    for name in ("heading", "f1", "f2", "f3", "m1", "m2", "m3", "m4", "m5"):
        change_kind = random.Random(f"{pair.seed} {number} {name} fate").randrange(20)
        writer = Writer(pair, number, f"{number} {name} {bool(new) and change_kind < 2}")
        if name == "heading":
            parts.append(writer.emit_header())
        elif change_kind != 2 + new:
            define = writer.define_field if "f" in name else writer.define_method
            parts.append(define(name))
    return "\n".join(parts) + "\n"


def format_filler(name, values):
    return (f".class Lq/{name};\n.super Ljava/lang/Object;\n"
            f".field static all:[Ljava/lang/Object; = {{{', '.join(values)}}}\n")


def generate_fillers(pair, side):
    def generate_filler_values(kind, counts):
        first = [kind.format(2 * number) for number in range(counts[0])]
        return first, [kind.format(2 * number + 1) for number in range(counts[side] - counts[0])]
    strings, more_strings = generate_filler_values('"!{:06}"', pair.strings)
    types, more_types = generate_filler_values("La/{:06};", pair.types)
    return [format_filler("Both", strings + types),
            format_filler("More", more_strings + more_types)]


# Valid encodings that no assembler writes: markers in the smali, and their replacements.
UNUSUAL_ENCODINGS = """.class Lq/Odd;
.super Ljava/lang/Object;
.field static a:I = {integer}
.field static b:F = {single}
.field static c:D = {double}
.method static odd()V
.registers 2
.line {line}
const v0, 0x5A17C001
invoke-static {{v1}}, Lq/Odd;->odd()V
const v0, 0x5A17C002
goto/16 :on
:on
fill-array-data v0, :bytes
return-void
:bytes
.array-data 1
0x5At 0x17t 0x3t
.end array-data
.end method
.method static tableFirst()V
.registers 1
goto :on
:table
.packed-switch 0
:on
.end packed-switch
:on
const-string v0, "zz"
packed-switch v0, :table
return-void
.end method
"""
# A goto/16 whose offset overflows when string instructions become jumbo.
FAR_BRANCH = (
    ".class Lq/Far;\n.super Ljava/lang/Object;\n.method static far()V\n.registers 1\n:top\n"
    + 'const-string v0, "b!"\n' * 12000 + "goto/16 :top\n.end method\n")
MARKED = {"integer": "0x5A17C0DE", "single": "1.2345678f", "double": "1.2345678", "line": 0x1234567}
PLAIN = {"integer": "-2", "single": "NaNf", "double": "2.0", "line": 1}


def denormalize_values(dex):
    """Replaces the marked values of an old file with non-canonical encodings of the new file's
    values."""
    odd = bytearray(dex)

    def replace_mark(mark, offset, replacement):
        assert odd.count(mark) == 1
        at = odd.index(mark) + offset
        odd[at:at + len(replacement)] = replacement

    replace_mark(struct.pack("<BI", 0x64, 0x5A17C0DE), 1, struct.pack("<i", -2))
    replace_mark(struct.pack("<Bf", 0x70, 1.2345678), 1, struct.pack("<I", 0xFFC00123))
    replace_mark(struct.pack("<Bd", 0xF1, 1.2345678), 1, struct.pack("<d", 2.0))
    replace_mark(b"\xe7\x8a\x8d\x09", 0, b"\x81\x80\x80\x00")
    replace_mark(struct.pack("<I", 0x5A17C001), 5, b"\x1f")
    replace_mark(struct.pack("<I", 0x5A17C001), 8, b"\xf1\xff")
    replace_mark(struct.pack("<I", 0x5A17C002), 5, b"\xff")
    replace_mark(b"\x03\x00\x00\x00\x5a\x17\x03", 7, b"\xff")
    return bytes(odd)


def write_sources(pair, directory):
    """Writes old/ and new/ in `directory`, and returns both paths."""
    for new, side in enumerate(("old", "new")):
        absent = random.Random(f"{pair.seed} {side}").sample(range(pair.classes), 2)
        texts = [format_class(pair, number, new)
                 for number in range(pair.classes) if number not in absent]
        texts += [*generate_fillers(pair, new),
                  UNUSUAL_ENCODINGS.format(**PLAIN if new else MARKED)]
        texts += [FAR_BRANCH] * (pair.strings[0] > 0xF000 and not new)
        Path(directory, side).mkdir(parents=True)
        for number, text in enumerate(texts):
            Path(directory, side, f"{number}.smali").write_text(text, encoding="utf-8")
    return [Path(directory, "old"), Path(directory, "new")]


def assemble(upstream, pairs, root, api):
    """Writes old.dex and new.dex in one directory per pair, and returns the directories."""
    directories = [Path(root, str(pair.seed)) for pair in pairs]
    upstream.assemble([side for pair, directory in zip(pairs, directories)
                       for side in write_sources(pair, directory)], api)
    for directory in directories:
        (directory / "old.dex").write_bytes(
            denormalize_values((directory / "old.dex").read_bytes()))
    return directories
