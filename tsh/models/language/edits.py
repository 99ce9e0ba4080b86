"""Lets a notebook train the layers that its reader has edited."""

import ast
import inspect
from textwrap import dedent
from typing import Any

from tsh.models.language.config import ModelConfig


def with_edits(config: ModelConfig, subclass: type) -> ModelConfig:
    """Settings that train a subclass of Flamingo or ITFormer, as an encoder of one's own.

    If its layers are only copies of ours they stay as they are, so that the checkpoint needs no class to load.
    """
    ours = subclass.__bases__[0]
    if all(meaning == _meaning(getattr(ours, name, None)) for name, meaning in _meaning(subclass)[1].items()):
        return config
    return config.changed(encoder=dict(config.encoder) | {"architecture": subclass})


def _meaning(code: Any) -> Any:
    """Its syntax, without comments and annotations, and the objects that its names stand for."""
    if isinstance(code, type):
        members = [name for name in vars(code) if not name.startswith("__") or inspect.isfunction(vars(code)[name])]
        return code.__bases__, {name: _meaning(vars(code)[name]) for name in members if "__annotate" not in name}
    if not inspect.isfunction(code):
        return code
    tree: Any = ast.parse(dedent(inspect.getsource(code))).body[0]
    steps, own = [*tree.decorator_list, *tree.body[bool(ast.get_docstring(tree)) :]], code.__code__.co_varnames
    names = {node.id for step in steps for node in ast.walk(step) if isinstance(node, ast.Name)} - {*own}
    return [*map(ast.dump, steps)], own, code.__defaults__, {name: code.__globals__.get(name) for name in names}
