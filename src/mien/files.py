"""Writing a file whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

from mien.errors import MienError

_DRAFT = ".mien-"
_LOCK = ".mien-lock"
_NETWORK_FILE_SYSTEMS = frozenset(
    {"9p", "afpfs", "afs", "beegfs", "blobfuse", "blobfuse2", "ceph", "ceph-fuse", "cifs", "davfs", "gcsfuse"}
    | {"glusterfs", "gpfs", "gvfsd-fuse", "lustre", "nfs", "nfs4", "rclone", "s3fs", "smb3", "smbfs", "sshfs"}
    | {"vboxsf", "vmhgfs-fuse", "webdav"}
)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to write a file that takes the place of `path` when the block ends well."""
    with _drafts_in(path.parent) as folder:
        draft = folder / path.name
        yield draft
        draft.replace(path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Where to write the files of a folder that appears at `path`, or fills it, when the block ends well."""
    if path.exists() and any(not entry.name.startswith(_DRAFT) for entry in path.iterdir()):
        raise MienError(f"{path} is not empty; give a new folder")
    with _drafts_in(path) as folder:
        yield folder
        for made in folder.iterdir():
            if made.name != _LOCK:
                made.rename(path / made.name)


def clear_drafts(folder: Path) -> None:
    """Delete what killed processes were writing in a folder. A draft that is still being written is locked.

    Its writer takes the lock before it writes anything else, so a lock that is alone is left alone.
    """
    from filelock import FileLock

    for lock in folder.glob(f"{_DRAFT}*/{_LOCK}"):
        with suppress(OSError):  # This includes finding the lock taken.
            if len(list(lock.parent.iterdir())) > 1:
                with FileLock(lock, timeout=0):
                    shutil.rmtree(lock.parent)


# Listing a folder again for each of its thousands of new files would take quadratic time.
_clear_drafts_once = lru_cache(maxsize=256)(clear_drafts)


@contextmanager
def _drafts_in(folder: Path) -> Iterator[Path]:
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    _clear_drafts_once(folder)
    with (
        tempfile.TemporaryDirectory(dir=folder, prefix=_DRAFT, ignore_cleanup_errors=True) as drafts,
        FileLock(Path(drafts, _LOCK)),
    ):
        yield Path(drafts)


def network_file_system(path: Path) -> str | None:
    """Name the kind of network file system that holds a resolved path, or give None for a local disk."""
    import psutil

    holding = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of several mounts at one place, the last hides the others.
    mount = max(reversed(holding), key=lambda mount: len(mount.mountpoint), default=None)
    if path.drive.startswith("\\\\") or (mount and "remote" in mount.opts.split(",")):
        return "a Windows share"
    return mount.fstype if mount and mount.fstype.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS else None


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[IO[bytes]]:
    """The same, opened. By default only its owner reads it, because most of what mien writes shows a face."""
    with drafting(path) as draft:
        draft.touch(mode)
        with draft.open("wb") as file:
            yield file
