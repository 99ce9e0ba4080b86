"""The model that `MODEL=module:callable` names. It is scored like ours, and its outputs are kept as they come."""

import importlib
import sys
from pathlib import Path

import pandas as pd

from tsh._errors import InputError
from tsh._files import digest
from tsh.benchmark.evaluate import Model, collect
from tsh.benchmark.store import Benchmark
from tsh.report.study import Study

OWN_SIZE = "user-supplied"
_BATCH = 16


def own_name(named: str) -> str:
    """Without its folder. The colon keeps it apart from our models' names."""
    module, _, attribute = named.rpartition(":")
    return f"{Path(module).name.removesuffix('.py')}:{attribute}"


def load_own(study: Study) -> tuple[Model, str]:
    """The callable, and a digest of its file."""
    place, _, attribute = str(study.model).rpartition(":")
    name = own_name(str(study.model)).rpartition(":")[0]
    if not (name.strip(".") == name != "" and attribute.isidentifier()):
        raise InputError(f"MODEL={study.model} must be like my_module:answer or folder/my_module.py:answer.")
    if (folder := str(study.root / Path(place).expanduser().parent)) not in sys.path:
        sys.path.insert(0, folder)
    try:
        module = importlib.import_module(name)
    except ImportError as error:
        raise InputError(f"MODEL={study.model}: {error}. Give its file's path, or install what is missing.") from error
    if not callable(model := getattr(module, attribute, None)):
        raise InputError(f"MODEL={study.model}: {module.__file__} has no function {attribute}. Check the name.")
    return model, digest(Path(str(module.__file__)).read_bytes(), attribute)


def own_outputs(study: Study, bench: Benchmark) -> pd.DataFrame:
    """For the test split. A sample on which it raises is wrong, and is asked again in the next run."""
    (model, code), rows = load_own(study), bench.table[bench.table.split == "test"]
    name = own_name(str(study.model))
    path = study.build / "predictions" / name / f"{digest(code, bench._fingerprint(rows.id))}.jsonl"
    outputs = collect(model, bench, rows, _BATCH, record=True, out=path)
    if len(errors := outputs.error[outputs.error != ""]):
        print(f"{name} raised on {len(errors):,} of {len(rows):,} samples: {errors.iloc[0]}", file=sys.stderr)
    return outputs


def failure(outputs: pd.DataFrame) -> str:
    """A status, if it raised on every sample: a score of nought would say nothing of the model."""
    return f"failed: {outputs.error.iloc[0]}" if (outputs.error != "").all() else ""
