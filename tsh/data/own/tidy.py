"""Mends what devices leave in the text of a table, before it is parsed."""

import re
from collections import Counter

from tsh.data.csv_reader import Header, split_fields


def tidied(block: bytes, header: Header, last: bool, dropped: Counter | None = None) -> bytes:
    """With `dropped`, a last row that was cut short is counted there, not refused."""
    if header.separator == " " and re.search(rb"  |^ |\n ", block):  # columns lined up with spaces
        block = re.sub(rb"(?m)^ +| +$|(?<= ) +", b"", block)
    if dropped is not None and last and _ends_cut(block, header):
        dropped["cut short at a file's end"] += 1
        block = block.rstrip().rpartition(b"\n")[0] + b"\n"
    return block


def _ends_cut(block: bytes, header: Header) -> bool:
    """The last row lacks fields, or stops within the name that the row before it ends with."""
    lines = [line.decode() for line in block.rstrip(b"\n\x1a").rsplit(b"\n", 2)[-2:]]
    before, last = (split_fields(line, header.separator) for line in (lines[0], lines[-1]))
    if len(last) < len(header.roles):  # but the end of a quoted field is no row
        return bool("".join(last).strip()) and not (lines[-1].count('"') % 2 and block.count(b'"') % 2 == 0)
    in_name = header.roles[-1] in ("activity", "participant") and not block.endswith(b"\n") and bool(before)
    return in_name and last[-1] not in ("", before[-1]) and before[-1].startswith(last[-1])
