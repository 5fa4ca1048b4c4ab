"""Reading and writing a path or a binary file object."""

import io
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO

File = str | os.PathLike[str] | IO[bytes]

# A file object is given `bytes`, which are copies, so large arrays go to it in pieces.
_PIECE_BYTES = 1 << 20
_MAX_RENAME_SECONDS = 5


def is_path(file: Any) -> bool:
    return isinstance(file, str | os.PathLike)


def file_name(file: Any) -> str:
    """Return the subject of a sentence about the file."""
    name = file if is_path(file) else getattr(file, "name", None)
    return repr(os.fspath(name)) if is_path(name) else "The file"  # type: ignore[arg-type]


@contextmanager
def reading(file: Any) -> Iterator[BinaryIO]:
    """Yield a file that can seek. A file object is read once, from where it is to its end."""
    if is_path(file):
        with open(file, "rb") as opened:
            yield opened if opened.seekable() else io.BytesIO(opened.read())
    else:
        _check_file_object(file, "read")
        yield io.BytesIO(file.read())


@contextmanager
def writing(file: Any) -> Iterator[io.RawIOBase]:
    """Yield a stream that cannot seek. A file object is flushed at the end, and left open."""
    if is_path(file):
        with _replacing(file) as draft:
            yield _ForwardWriter(draft)
    else:
        _check_file_object(file, "write")
        yield _ForwardWriter(file)
        if hasattr(file, "flush"):
            file.flush()


def _check_file_object(file: Any, method: str) -> None:
    if not hasattr(file, method):
        raise TypeError(f"Expected a path or a binary file object. Got {type(file).__name__}.")
    # Wrappers such as `NamedTemporaryFile` are no `TextIOBase`, but pass on its encoding.
    if isinstance(file, io.TextIOBase) or getattr(file, "encoding", None):
        raise TypeError(f'{file_name(file)} is open for text. Open it with mode "{method[0]}b".')


class _ForwardWriter(io.RawIOBase):
    """Offers `write` alone, since `ZipFile` would otherwise seek back to fill in its headers."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        rest = memoryview(content)
        while rest:
            piece = bytes(rest[:_PIECE_BYTES])
            # An unbuffered file may take only a part. Some file objects return no count.
            n_written = self._file.write(piece)
            if n_written is None and isinstance(self._file, io.RawIOBase):
                raise BlockingIOError("A model cannot be written to a file that does not block.")
            rest = rest[len(piece) if n_written is None else n_written :]
        return len(content)


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file, whose content `path` gets only once all of it is on disk."""
    target = Path(path).resolve()
    exists = target.exists()
    if exists and not target.is_file():
        raise OSError(f"{os.fspath(path)!r} is not a regular file, so it cannot be replaced.")
    draft = target.with_name(f".boostcore-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if exists:
                _copy_access(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if exists and _must_stay(target.stat(), draft.stat()):
            shutil.copyfile(draft, target)
        else:
            _rename(draft, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def _rename(source: Path, target: Path) -> None:
    """Windows replaces no file that a reader or a virus scanner has open, so this waits a while."""
    deadline = time.monotonic() + _MAX_RENAME_SECONDS
    while sys.platform == "win32" and time.monotonic() < deadline:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(0.02)
    source.replace(target)


def _copy_access(source: Path, target: Path) -> None:
    """Copy the mode, and the owner and group if this user is allowed to."""
    if sys.platform == "win32":
        # The mode there only says whether a file is read-only, and such a file is not replaced.
        return
    status = source.stat()
    with suppress(OSError):
        os.chown(target, status.st_uid, status.st_gid)
    shutil.copymode(source, target)


def _must_stay(old: os.stat_result, new: os.stat_result) -> bool:
    """Return whether renaming over a file would lose its owner, its other names or its handles.

    An empty file has no content to protect, and is usually another process's temporary file.
    """
    has_other_owner = (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid)
    return has_other_owner or old.st_nlink > 1 or old.st_size == 0 or _is_open_for_writing(old)


def _is_open_for_writing(status: os.stat_result) -> bool:
    """Return whether this process holds the file open, as it does a `NamedTemporaryFile`."""
    if sys.platform == "win32" or not os.path.isdir("/dev/fd"):
        return False
    import fcntl  # Windows does not have it.

    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # It may have been closed since it was listed.
            may_write = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR)
            if may_write and os.path.samestat(status, os.fstat(descriptor)):
                return True
    return False
