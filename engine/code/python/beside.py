"""Lets a step's code import the modules that come with it, whose texts are in its operation."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType


class _Importer:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.loaded: list[str] = []

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        file = next((f for f in (f"{stem}/__init__.py", f"{stem}.py") if f in self.texts), None)
        is_package = any(other.startswith(f"{stem}/") for other in self.texts)
        if not (file or is_package):
            return None
        return ModuleSpec(name, self, origin=file, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.loaded.append(module.__name__)
        if file := module.__spec__ and module.__spec__.origin:
            exec(compile(self.texts[file], file, "exec", dont_inherit=True), vars(module))


@contextmanager
def importable(texts: Mapping[str, str]) -> Iterator[None]:
    """`texts` are by path. They are forgotten afterwards, as another step may have namesakes."""
    importer = _Importer(texts)
    sys.meta_path.insert(0, importer)
    try:
        yield
    finally:
        sys.meta_path.remove(importer)
        for name in importer.loaded:
            sys.modules.pop(name, None)
