"""An overlay's layers, as they lie on disk."""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentic_chaos.in_agent.places import is_cache

_WHITEOUT = stat.S_IFCHR | 0o600


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def is_whiteout(path: Path) -> bool:
    """Whether it stands for a deletion."""
    return path.is_char_device() and not path.is_symlink()


def is_opaque(folder: Path) -> bool:
    """Whether it hides what the real folder holds."""
    return _attribute(folder, "opaque") == b"y"


def is_copied_up(file: Path) -> bool:
    """Whether it began as a copy of a real file, as opposed to taking one's name."""
    return _attribute(file, "origin") is not None


def remember(path: Path, layer: Path) -> None:
    """Make `layer` show `path` as it is now, unless it shows an earlier state of it already."""
    if is_cache(str(path)):  # Without it, every trial would compile anew.
        return
    for each in (*reversed(path.parents), path):
        kept = Path(f"{layer}{each}")
        if not os.path.lexists(kept):
            if is_folder(each):
                copy_folder(each, kept)
            elif each.is_symlink() or each.is_file():
                copy_file(each, kept)
            else:
                os.mknod(kept, _WHITEOUT)
        if not is_folder(kept):
            return


def copy_layer(source: Path, target: Path) -> None:
    if is_folder(source):
        copy_folder(source, target)
        for child in source.iterdir():
            copy_layer(child, target / child.name)
    elif is_whiteout(source):
        os.mknod(target, _WHITEOUT)
    else:
        copy_file(source, target)


def make_movable(root: Path, path: str) -> None:
    """An overlay renames only the folders that were made in it, so this one is made anew.

    `root` is where we see a run's files. A symbolic link there could lead us to the real ones.
    """
    parts = Path(path).parts[1:]
    folder = root.joinpath(*parts)
    if not all(is_folder(root.joinpath(*parts[:n])) for n in range(len(parts), 0, -1)):
        return
    draft = folder.with_name(f".agentic-chaos-{os.urandom(4).hex()}")
    try:
        _move(folder, draft)
    finally:
        if os.path.lexists(draft):
            _move(draft, folder)


def _move(source: Path, target: Path) -> None:
    """Files are renamed and not copied, since the run may have them open."""
    try:
        source.rename(target)
    except OSError as error:
        if error.errno not in (errno.EXDEV, errno.ENOTEMPTY):
            raise
        copy_folder(source, target)
        for child in list(source.iterdir()):
            _move(child, target / child.name)
        source.rmdir()


def digests(layer: str) -> Iterator[tuple[str, str]]:
    """The path of each file that `layer` changes, and a digest of what it holds there."""
    for folder, subfolders, names in os.walk(layer):
        subfolders[:] = [name for name in subfolders if not is_cache(f"{folder}/{name}")]
        for path in (Path(folder, name) for name in names):
            digest = hashlib.sha1(usedforsecurity=False)
            with suppress(OSError):
                if stat.S_ISREG(path.lstat().st_mode):
                    with path.open("rb") as file:
                        while data := file.read(1 << 20):
                            digest.update(data)
            yield str(path).removeprefix(layer), digest.hexdigest()


def copy_folder(source: Path, target: Path) -> None:
    """Without what it holds. It stays open to us, so that it can be filled."""
    target.mkdir(exist_ok=True)
    copy_status(source, target)
    target.chmod(source.stat().st_mode | stat.S_IRWXU)


def copy_file(source: Path, target: Path) -> None:
    """All at once."""
    draft = target.with_name(".agentic-chaos-draft")
    draft.unlink(missing_ok=True)
    try:
        if not source.is_symlink():
            draft.touch(0o600)
        shutil.copyfile(source, draft, follow_symlinks=False)
        copy_status(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def copy_status(source: Path, target: Path) -> None:
    """`shutil.copystat` would bring the overlay's own attributes along."""
    status = source.lstat()
    with suppress(OSError):
        os.lchown(target, status.st_uid, status.st_gid)
    if not stat.S_ISLNK(status.st_mode):
        target.chmod(status.st_mode)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)


def _attribute(path: Path, name: str) -> bytes | None:
    try:
        return os.getxattr(path, f"user.overlay.{name}", follow_symlinks=False)
    except OSError:
        return None
