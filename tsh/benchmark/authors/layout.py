"""The authors' files: <length>/<task>/<split>/data.parquet, a row a sample, with the whole signal in it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsh.answers.clock import TIME

# Of what we add to their files, under the key `tsh`. 2 added the sensor, 3 the checksums, and 4 ids and prompts.
LAYOUT_VERSION = 4
# The columns that we read, beside the signals and the rationale.
TEXTS = ["context_length_samples", "background_pid", "recording_time_start", "question", "answer"]
TEXTS += ["needles", "difficulty_config"]
# Our names for the parts of a query, and those in their difficulty_config.
QUERY_KEYS = {
    "existence": {"activity": "target_activity"},
    "localization": {"activity": "target_activity"},
    "counting": {"activity": "target_activity"},
    "ordering": {"activity": "activity_a", "other": "activity_b"},
    "state_query": {"activity": "needle_activity"},
    "antecedent": {"activity": "target_activity"},
    "comparison": {"activity": "target_activity", "extremum": "extremum", "polarity": "polarity"},
    "multi_hop": {"activity": "target_activity", "anchor": "anchor_activity", "k": "K", "direction": "direction"},
}


def length_folder(seconds: float) -> str:
    return f"{seconds:.10f}".rstrip("0").rstrip(".").replace(".", "_") + "s"


def folder_length(name: str) -> float | None:
    return float(name[:-1].replace("_", ".")) if re.fullmatch(r"\d+([_.]\d+)?s", name) else None


def in_their_clock(text: str) -> str:
    """02:34:56:789 AM becomes 2:34:56.789 AM, the only form that their scorer reads."""
    return TIME.sub(lambda m: f"{int(m[1])}:{m[2]}:{m[3]}.{m[5]} {m[6]}M" if m[5] and m[6] else m[0], text)


def signal_columns(channels: tuple[str, ...]) -> list[str]:
    return [f"{channel}_axis" for channel in channels]


def signals_of(rows: pa.Table | pa.RecordBatch, channels: tuple[str, ...]) -> np.ndarray:
    """Every row's signal, end to end: (points, channels)."""
    return np.column_stack([np.asarray(pc.list_flatten(rows[name]), "<f4") for name in signal_columns(channels)])
