"""Blocks of bytes, regrouped into whole lines of UTF-8."""

from __future__ import annotations

import codecs
import itertools
import json
from collections.abc import Iterator
from typing import TypeAlias

from .._errors import DataError

Piece: TypeAlias = bytes | bytearray | memoryview

NOT_TEXT = (
    "the file is not sound text, nor of a known format. If it is raw binary, state the type of "
    "its samples with --dtype (`dtype=`), such as int16 or float64"
)
_LONGEST_LINE = 1 << 28
# Bytes that are not UTF-8 arrive escaped; in a label they are Latin-1, such as its µ.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}


def whole_lines(blocks: Iterator[bytes]) -> Iterator[Piece]:
    """Pieces that end with a line, so that no number is cut; an empty one if a block ends none."""
    held = bytearray()
    for block in _in_utf8(blocks):
        end = block.rfind(b"\n") + 1
        # A CR that closes the block may be half of a CRLF.
        end = block.rfind(b"\r", end, -1) + 1 or end
        if end:
            # Only the line that spans two blocks is copied.
            seam = (block.find(b"\n") + 1 or end) if held else 0
            if held:
                yield held + block[:seam]
            yield memoryview(block)[seam:end]
            held = bytearray()
        elif b"\0" in block or len(held) > _LONGEST_LINE:
            raise DataError(NOT_TEXT)
        else:
            yield b""
        held += block[end:]
    if held:
        yield held + b"\n"


def decoded(text: bytes | bytearray) -> str:
    """The text for Python to read."""
    line = text.decode(errors="surrogateescape")
    return line if line.isascii() else line.translate(_LATIN_1)


def _in_utf8(blocks: Iterator[bytes]) -> Iterator[bytes]:
    start = b""
    for block in blocks:
        if len(start := start + block) >= 4:
            break
    encoding = json.detect_encoding(start[:4])
    blocks = itertools.chain([start.removeprefix(codecs.BOM_UTF8)], blocks)
    if encoding.startswith("utf-8"):
        return blocks
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    return (decoder.decode(block).encode() for block in blocks)
