"""Numba's disk cache, made safe for many workers that start at once."""

import hashlib
import logging
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import locket
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


@cache
def _sources_digest(module: str) -> str:
    """Of a module of kernels, and of all those that it imports."""
    source = (Path(__file__).parent / f"{module}.py").read_text("utf-8")
    statements = re.findall(rf"^from {__package__}(?:\.(\w+) | import (\([^)]*|.*))", source, re.M)
    imported = [name for groups in statements for name in re.findall(r"\w+", " ".join(groups))]
    whole = source + "".join(map(_sources_digest, imported))
    return hashlib.blake2b(whole.encode(), digest_size=8).hexdigest()


@cache
def _say_compiling() -> None:
    logging.getLogger("dask_structures").info("Compiling for this machine, which happens once...")


class _KernelCache(FunctionCache):
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba watches only a kernel's own file, and not the helpers compiled into it.
        module = self._py_func.__module__.rpartition(".")[2]
        return super()._index_key(signature, codegen), _sources_digest(module)

    def _lock(self) -> Any:
        # Two writers can pick one file name for different signatures, and mix up their code.
        return locket.lock_file(str(Path(self.cache_path) / "kernels.lock"), timeout=30)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import its whole compiler, which takes longer than a small job.
        rtsys.initialize(context)
        with suppress(OSError, EOFError, locket.LockError), self._lock():
            if (compiled := self._load_overload(signature, context)) is not None:
                return compiled
        _say_compiling()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, locket.LockError), self._lock():
            super().save_overload(signature, compiled)


def cached(dispatcher: Any) -> Any:
    """Where no folder is writable, as on a read-only install with no home, do without."""
    if hasattr(dispatcher, "_cache"):
        with suppress(RuntimeError):
            dispatcher._cache = _KernelCache(dispatcher.py_func)
    return dispatcher
