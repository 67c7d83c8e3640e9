"""Lets conda-forge's oneDNN run on an older libstdc++: rebind_onednn.py LIBRARY

All it needs of GCC 14's is __cxa_call_terminate, which ends the process when an exception leaves a
noexcept function. Older compilers call std::terminate there, so the import is pointed at that.
"""

import struct
import sys
from pathlib import Path

SYMBOLS = (b"__cxa_call_terminate", b"_ZSt9terminatev")
VERSIONS = (b"CXXABI_1.3.15", b"GLIBCXX_3.4")
SHT_GNU_VERNEED = 0x6FFFFFFE


def elf_hash(name: bytes) -> bytes:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return struct.pack("<I", value)


def replace(image: bytearray, span: range, old: bytes, new: bytes) -> None:
    if image.count(old, span.start, span.stop) != 1:
        sys.exit(f"rebind_onednn: expected {old!r} exactly once")
    at = image.index(old, span.start, span.stop)
    image[at : at + len(old)] = new.ljust(len(old), b"\0")


def main(library: str) -> None:
    path = Path(library).resolve()
    image = bytearray(path.read_bytes())
    table, size, count = struct.unpack_from("<Q10xHH", image, 0x28)
    # Each section's type, offset, size and linked section.
    sections = [struct.unpack_from("<4xI16xQQI", image, table + i * size) for i in range(count)]
    needs = next(section for section in sections if section[0] == SHT_GNU_VERNEED)
    versions, names = (range(s[1], s[1] + s[2]) for s in (needs, sections[needs[3]]))
    if image.find(SYMBOLS[0], names.start, names.stop) < 0:
        return
    for old, new in (SYMBOLS, VERSIONS):
        replace(image, names, b"\0" + old + b"\0", b"\0" + new)
    replace(image, versions, *map(elf_hash, VERSIONS))
    # The file is a hard link into conda's cache, so it is replaced and not written in place.
    patched = path.with_suffix(".new")
    patched.write_bytes(image)
    patched.chmod(0o755)
    patched.replace(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
