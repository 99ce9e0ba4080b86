"""`python -m tsh.make <module> <arguments>` calls that module's `main`."""

import sys
from importlib import import_module

from tsh._errors import InputError

# nbformat's validator would spend seconds, for each notebook, on an optional grammar of URIs that it never uses.
sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
try:
    import_module(f"tsh.make.{sys.argv[1]}").main(*sys.argv[2:])
except InputError as error:
    sys.exit(f"Error: {error}")
