"""The project's DVC repository, and its cache of file hashes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ganline.config.errors import UserError


@contextmanager
def open_repository() -> Iterator[Any]:
    """The `dvc.repo.Repo` in the working directory."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo(".") as repository:
            yield repository
    except DvcException as error:
        raise UserError(f"DVC: {error}") from error


def hash_file(repository: Any, path: Path) -> str:
    """The MD5 under which DVC would cache this file. It is computed again only if the file has changed."""
    from dvc_data.hashfile import hash as dvc_hash

    return dvc_hash.hash_file(str(path.resolve()), repository.fs, "md5", repository.state)[1].value
