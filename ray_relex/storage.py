"""Files and folders on a local disk or at any URI that pyarrow opens."""

import errno
import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import fs

from ray_relex.errors import InputError, StoppedError, redacted

_DRAFT = re.compile(r"\.[0-9a-f]{8}-(.+)")


def digest(value: Any) -> str:
    """A short, stable fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Location:
    """An absolute place that means the same in every process."""

    filesystem: fs.FileSystem
    path: str
    scheme: str = ""

    @classmethod
    def of(cls, place: str | os.PathLike[str] | Location) -> Location:
        if isinstance(place, Location):
            return place
        text = os.fspath(place)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), Path(text).expanduser().resolve().as_posix())
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot open {redacted(text)}: {str(error).replace(text, 'it')}") from None
        if isinstance(filesystem, fs.LocalFileSystem):
            return cls.of(path)
        return cls(filesystem, path.rstrip("/"), text.split("://")[0])

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}" if self.scheme else self.path

    def __truediv__(self, name: str) -> Location:
        return self._at(str(PurePosixPath(self.path, name)))

    def _at(self, path: str) -> Location:
        return Location(self.filesystem, path, self.scheme)

    @property
    def is_local(self) -> bool:
        return not self.scheme

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def parent(self) -> Location:
        return self._at(str(PurePosixPath(self.path).parent))

    def contains(self, other: Location) -> bool:
        return self.scheme == other.scheme and PurePosixPath(other.path).is_relative_to(self.path)

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def children(self) -> list[Location]:
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self._at(path) for path in sorted(info.path for info in found)]

    def make_folder(self) -> None:
        self.filesystem.create_dir(self.path)

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            (self.filesystem.delete_dir if self.is_folder() else self.filesystem.delete_file)(self.path)

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """Write a file that appears whole or not at all. An ending such as `.gz` compresses it."""
        self.parent.make_folder()
        draft = self.parent / f".{uuid.uuid4().hex[:8]}-{self.name}"
        try:
            with self.filesystem.open_output_stream(draft.path) as stream:
                yield stream
            self.filesystem.move(draft.path, self.path)
        except BaseException as error:
            with suppress(OSError):
                draft.delete()
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise StoppedError(f"The disk is full: there is no room for {self}") from None
            raise

    def drop_drafts(self) -> None:
        """Delete what killed writers left: of this file, or of any under this folder."""
        inside = self.is_folder()
        selector = fs.FileSelector((self if inside else self.parent).path, allow_not_found=True, recursive=inside)
        for info in self.filesystem.get_file_info(selector):
            if (draft := _DRAFT.fullmatch(info.base_name)) and (inside or draft[1] == self.name):
                self._at(info.path).delete()

    def sha256(self) -> str:
        with self.open() as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def read_json(self) -> Any:
        with self.open() as stream:
            return json.loads(stream.read())

    def write_text(self, text: str) -> None:
        with self.create() as stream:
            stream.write(text.encode())

    def write_json(self, value: Any) -> None:
        self.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n")

    def read_array(self) -> np.ndarray:
        with self.open() as stream:
            return np.asarray(np.load(stream))

    def write_array(self, array: np.ndarray) -> None:
        with self.create() as stream:
            np.save(stream, array)

    def copy_to(self, target: Location) -> None:
        with self.open() as source, target.create() as stream:
            shutil.copyfileobj(source, stream, 2**22)  # Arrow's own `upload` hides a failed write.

    def move_to(self, target: Location) -> None:
        """In one step on one disk. An object store has no such step for a folder, so its files go one by one."""
        target.parent.make_folder()
        if self.is_local:
            shutil.move(self.path, target.path)
        elif self.is_folder():
            for file in self.children():
                file.move_to(target / file.name)
        else:
            self.filesystem.move(self.path, target.path)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """This flat folder as a local path, downloaded if need be."""
        if self.is_local:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as folder:
            for file in self.children():
                file.copy_to(Location.of(folder) / file.name)
            yield Path(folder)
