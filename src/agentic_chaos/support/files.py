"""Reading the files that users give us, and writing ours whole or not at all."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agentic_chaos.support.errors import UsageError

StrPath = str | os.PathLike[str]

MAX_FILE_BYTES = 1 << 30


def read_text(path: StrPath, what: str) -> str:
    """The text of a user's file. `what` names its kind in errors, such as "recording"."""
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise UsageError(f"The {what} {path} is larger than the limit of 1 GiB.")
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"The {what} {path} is not UTF-8 text. Save it as UTF-8.") from error


def parse_json(text: str, source: str) -> Any:
    """`source` starts the error's sentence, such as "The report a.json"."""
    if not text.strip():
        raise UsageError(f"{source} is empty.")
    try:
        return json.loads(text)
    except ValueError as error:
        raise UsageError(f"{source} is cut short or is not JSON: {error}.") from error
    except RecursionError as error:
        raise UsageError(f"{source} is nested too deeply.") from error


def read_json(path: StrPath, what: str) -> Any:
    return parse_json(read_text(path, what), f"The {what} {path}")


def read_toml(path: StrPath, what: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    source = f"The {what} {path}"
    try:
        return tomllib.loads(read_text(path, what))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{source} is cut short or is not valid TOML: {error}.") from error
    except RecursionError as error:
        raise UsageError(f"{source} is nested too deeply.") from error


def check_format(found: object, newest: int, source: str) -> None:
    if type(found) is not int or found < 1:
        raise UsageError(f"{source} has no valid format version.")
    if found > newest:
        raise UsageError(
            f"{source} has format {found}, and this version reads up to {newest}. "
            "Upgrade agentic-chaos."
        )


def check_writable(path: StrPath) -> None:
    """Refuse a bad output path before the work whose result it would lose."""
    if os.path.isdir(path):
        raise UsageError(f"Cannot write {path}: it is a folder.")
    folder = os.path.dirname(os.path.abspath(path))
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise UsageError(f"Cannot write {path}: {folder} is not a writable folder.")


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work, a path that cannot be written or whose content would be lost."""
    taken = {os.path.realpath(path) for path in inputs if path}
    for path in filter(None, outputs):
        check_writable(path)
        real = os.path.realpath(path)
        if real in taken and (os.path.isfile(path) or not os.path.exists(path)):
            raise UsageError(f"Cannot write {path}: the command also uses it for something else.")
        taken.add(real)


def write_json(path: StrPath, data: object, *, ensure_ascii: bool = True) -> None:
    # A custom contract may put any object in its parameters or observations.
    write_whole(path, json.dumps(data, indent=2, ensure_ascii=ensure_ascii, default=repr) + "\n")


def write_whole(path: StrPath, text: str | Iterable[str], *, private: bool = False) -> None:
    """`replace_file`, making the folder first. Raises UsageError."""
    try:
        os.makedirs(os.path.dirname(os.path.realpath(path)), exist_ok=True)
        replace_file(path, text, private=private)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def replace_file(path: StrPath, text: str | Iterable[str], *, private: bool = False) -> None:
    """Replace `path` atomically. A failure raises OSError and leaves the old file as it was."""
    # Renaming over a device or pipe, such as /dev/stdout, would destroy it.
    descriptor_alias = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    special = descriptor_alias or (os.path.exists(path) and not os.path.isfile(path))
    target = os.fspath(path) if special else os.path.realpath(path)
    draft = target if special else f"{target}.{os.urandom(6).hex()}.tmp"
    try:
        descriptor = os.open(
            draft, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600 if private else 0o666
        )
        # Agents' text can hold lone surrogates; escaped, they are still valid inside JSON.
        with open(descriptor, "w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines([text] if isinstance(text, str) else text)
            if not special:
                file.flush()
                os.fsync(descriptor)
        if not special:
            os.replace(draft, target)
    finally:
        if not special:
            with suppress(OSError):
                os.unlink(draft)
