"""Finds the parts of a Dask graph that assume one machine.

A graph may have been optimised, fused or wrapped in any way, so they are found, or replaced, as it is pickled.
"""

import dataclasses
import functools
import os
import types
from typing import Any

from harrier import _dask_shuffle
from harrier._errors import Error
from harrier._values import Spool
from harrier._work import CallPickler


@dataclasses.dataclass
class Hazards:
    appends: bool = False  # so it runs in the client: on a worker it could run twice, or into a file of its own
    stores: bool = False
    locks: bool = False  # which holds only within one process
    folders: list[str] = dataclasses.field(default_factory=list)  # that a worker would read as zeros, or make anew

    @property
    def takes_turns(self) -> bool:
        return self.stores and self.locks

    def add(self, other: "Hazards") -> None:
        self.appends |= other.appends
        self.stores |= other.stores
        self.locks |= other.locks
        self.folders += other.folders

    def note_folder(self, path: object) -> None:
        if os.path.isdir(str(path)):
            self.folders.append(str(path))


class HazardPickler(CallPickler):
    def __init__(self, spool: Spool) -> None:
        super().__init__(spool)
        self.hazards = Hazards()

    def reducer_override(self, value: Any) -> Any:
        named = value if isinstance(value, type | types.FunctionType) else type(value)
        match name := f"{named.__module__}.{named.__qualname__}":
            case _ if name in _dask_shuffle.WRITERS:
                return functools.partial, (_dask_shuffle.WRITERS[name],)
            case "dask.array.core.load_store_chunk" | "dask.array.core.store_chunk":
                self.hazards.stores = True
                return functools.partial, (_store_chunk, value.__name__)
            case (
                "dask.dataframe.io.csv._write_csv"
                | "dask.dataframe.io.hdf._pd_to_hdf"
                | "dask.dataframe.io.sql._to_sql_chunk"
            ):
                self.hazards.appends = True
            case "dask.utils.SerializableLock" | "xarray.backends.locks.SerializableLock":
                self.hazards.locks = True
            case "fsspec.core.OpenFile" if (
                not isinstance(value, type) and "r" not in value.mode and "file" in value.fs.protocol
            ):
                self.hazards.note_folder(os.path.dirname(value.path))
            case "zarr.storage._local.LocalStore" if not isinstance(value, type):
                self.hazards.note_folder(value.root)
            case (
                "zarr.storage.DirectoryStore"
                | "zarr.storage.FSStore"
                | "zarr.storage._fsspec.FsspecStore"
                | "dask.dataframe.io.parquet.core.ToParquetFunctionWrapper"
            ) if not isinstance(value, type):
                self.hazards.note_folder(value.path)
        return super().reducer_override(value)


def _store_chunk(name: str, chunk: object, target: Any, *rest: object, **options: object) -> object:
    import dask.array.core

    if _is_in_memory(target):
        remedy = "compute the array and assign it, or store it in files that every worker can reach"
        raise Error(f"cannot store into a {type(target).__name__}: a worker has only a copy of it; {remedy}", "invalid")
    return getattr(dask.array.core, name)(chunk, target, *rest, **options)


def _is_in_memory(target: object) -> bool:
    packages = {base.__module__.partition(".")[0] for base in type(target).__mro__}
    zarr_store = type(getattr(target, "store", None)).__name__
    return bool(packages & {"numpy", "pandas", "scipy", "sparse", "cupy", "torch"}) or (
        "zarr" in packages and zarr_store in ("MemoryStore", "KVStore")
    )
