"""When two spellings are one name."""

import re
import unicodedata


def fold(text: str) -> str:
    """Without what a reader ignores: letter case, spacing, dashes and markdown."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return " ".join(re.sub(r"[-‐‑–—_*`#~\\]", " ", text).split())
