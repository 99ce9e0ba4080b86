"""`python -m tsh.make <module> <arguments>` calls that module's `main`."""

import sys
from importlib import import_module

from tsh._errors import InputError

try:
    import_module(f"tsh.make.{sys.argv[1]}").main(*sys.argv[2:])
except InputError as error:
    sys.exit(f"Error: {error}")
