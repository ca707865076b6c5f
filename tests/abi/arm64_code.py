# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reads the functions of an arm64 library that has debug information, by means of binutils."""

import re
import subprocess
from dataclasses import dataclass, field


@dataclass(eq=False)
class Function:
    name: str
    address: int
    source: str = ""
    # The structs to which its parameters point
    arguments: set[str] = field(default_factory=set)
    instructions: list[str] = field(default_factory=list)
    # Where it calls or jumps to
    targets: set[int] = field(default_factory=set)
    calls_pointer: bool = False


@dataclass
class DebugEntry:
    tag: str
    parent: "DebugEntry | None"
    attributes: dict[str, str] = field(default_factory=dict)
    children: "list[DebugEntry]" = field(default_factory=list)


def lines_of(tool: str, *arguments: str) -> list[str]:
    command = [f"aarch64-linux-gnu-{tool}", *arguments]
    return subprocess.check_output(command, text=True).splitlines()


def read_pointers(library: str) -> dict[int, int]:
    """Returns the library's pointers into itself, the GOT's among them, by where they are kept."""
    relocations = "\n".join(lines_of("objdump", "--dynamic-reloc", library))
    pairs = re.findall(r"(\w+) R_AARCH64_RELATIVE +\*ABS\*\+(\w+)", relocations)
    return {int(place, 16): int(value, 16) for place, value in pairs}


def disassemble(library: str) -> dict[int, Function]:
    pointers = read_pointers(library)
    functions = {}
    for line in lines_of("objdump", "-d", "--no-show-raw-insn", library):
        if label := re.fullmatch(r"(\w+) <(.+)>:", line):
            function = Function(name=label[2], address=int(label[1], 16))
            functions[function.address] = function
            page_in_register = {}
        elif code := re.fullmatch(r" +\w+:\t(.+)", line):
            instruction = code[1].replace("\t", " ")
            function.instructions.append(instruction)
            function.calls_pointer |= instruction.startswith(("br ", "blr "))
            if branch := re.match(r"(bl?|b\.\w+|[ct]bn?z) .*?(\w+) <", instruction):
                function.targets.add(int(branch[2], 16))
            # With -fno-plt, a call to another file loads its target from the GOT.
            elif page := re.match(r"adrp (\w+), (\w+)", instruction):
                page_in_register[page[1]] = int(page[2], 16)
            elif load := re.match(r"ldr \w+, \[(\w+)(?:, #(\d+))?\]", instruction):
                place = page_in_register.get(load[1], 0) + int(load[2] or 0)
                if place in pointers:
                    function.targets.add(pointers[place])
    return functions


def read_debug_entries(library: str) -> dict[str, DebugEntry]:
    """Returns them by their offsets, written as attributes refer to them: <0x2a>."""
    entries = {}
    path: list[DebugEntry] = []
    for line in lines_of("readelf", "--debug-dump=info", "--dwarf-depth=3", library):
        if start := re.match(r" <(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
            del path[int(start[1]) :]
            entry = DebugEntry(tag=start[3], parent=path[-1] if path else None)
            if entry.parent:
                entry.parent.children.append(entry)
            path.append(entry)
            entries[f"<0x{start[2]}>"] = entry
        elif attribute := re.match(r" +<\w+> +DW_AT_(\w+) *:.* (\S+)$", line):
            entry.attributes[attribute[1]] = attribute[2]
    return entries


def read_functions(library: str) -> list[Function]:
    functions = disassemble(library)
    entries = read_debug_entries(library)

    def follow(entry: DebugEntry, *links: str) -> DebugEntry:
        for link in links:
            if link in entry.attributes:
                return follow(entries[entry.attributes[link]], *links)
        return entry

    for entry in entries.values():
        if entry.tag != "subprogram" or "low_pc" not in entry.attributes or not entry.parent:
            continue
        function = functions[int(entry.attributes["low_pc"], 16)]
        function.source = entry.parent.attributes["name"]
        # A specialised copy of a function leaves its parameters to the original.
        for child in follow(entry, "abstract_origin").children:
            base_type = follow(child, "type")
            if child.tag == "formal_parameter" and base_type.tag == "structure_type":
                function.arguments.add(base_type.attributes.get("name", ""))
    return list(functions.values())
