"""What lets a metric, an architecture or a back end be one new file or folder."""

import pkgutil
from importlib import import_module
from importlib.util import find_spec
from typing import Generic, TypeVar

T = TypeVar("T")


class Registry(Generic[T]):
    """Entries by name, which the modules of one package add as they are imported.

    Of a folder in that package, only the module named `main` is imported.
    """

    def __init__(self, package: str, main: str | None = None) -> None:
        self._package = package
        self._main = main
        self._entries: dict[str, T] = {}
        self._is_complete = False

    def add(self, name: str, entry: T) -> None:
        if self._entries.setdefault(name, entry) is not entry:
            raise ValueError(f"{self._package} already has an entry named {name!r}")

    def remove(self, name: str) -> None:
        del self._entries[name]

    def get(self, name: str) -> T | None:
        return self._entries.get(name) or self.all().get(name)

    def all(self) -> dict[str, T]:
        """Every entry, in the order of their names."""
        if not self._is_complete:
            for module in pkgutil.iter_modules(import_module(self._package).__path__):
                name = f"{self._package}.{module.name}"
                main = f"{name}.{self._main}"
                import_module(main if self._main and module.ispkg and find_spec(main) else name)
            self._is_complete = True
        return dict(sorted(self._entries.items()))
