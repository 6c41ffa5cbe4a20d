"""A directory for a command's results, in which no process ever overwrites a file."""

import contextlib
import hashlib
import io
import itertools
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

import numpy as np

from ganline.io.files import compute_sha256, rename_without_replacing
from ganline.io.images import encode_png
from ganline.io.inputs import has_image_suffix
from ganline.io.temp_directories import hold_temp_directory, remove_stale_temp_directories
from ganline.io.threads import map_in_threads

MAX_STEM_LENGTH = 60  # characters of up to four bytes, within the usual 255 bytes for a name
MASK_SUFFIX = ".mask"  # NAME.mask.png is the mask of NAME

type Content = bytes | Path


def encode_npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def get_output_stem(name: str) -> str:
    """Return the stem for the result of an input, whose `name` is a path or a dataset's row id."""
    path = PurePosixPath(name)
    stem = path.stem if has_image_suffix(name) else path.name
    mask_suffix = stem[-len(MASK_SUFFIX) :] if stem.lower().endswith(MASK_SUFFIX) else ""
    sanitized = re.sub(r'[\x00-\x1f<>:"\\|?*]', "_", stem.removesuffix(mask_suffix)).lstrip(".")
    return (sanitized[:MAX_STEM_LENGTH] or "image") + mask_suffix


def get_distinct_stems(names: Iterable[str]) -> list[str]:
    """Return the stems that the results of these inputs get in an empty directory."""
    allocator, stems = _StemAllocator(), []
    for name in names:
        stems.append(next(allocator.generate_candidates(get_output_stem(name))))
        allocator.used.add(_fold_case(stems[-1]))
    return stems


def _fold_case(stem: str) -> str:
    """Return the form in which a case-insensitive file system compares `stem`."""
    return unicodedata.normalize("NFC", stem).casefold()


def _hash_content(content: Content) -> str:
    return compute_sha256(content) if isinstance(content, Path) else hashlib.sha256(content).hexdigest()


class _StemAllocator:
    def __init__(self) -> None:
        self.used: set[str] = set()
        self._counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def generate_candidates(self, stem: str) -> Iterator[str]:
        """Yield the unused ones of `stem`, `stem-2`, `stem-3`, ..., resuming where the last call stopped."""
        for index in self._counters[_fold_case(stem)]:
            candidate = stem if index == 1 else f"{stem}-{index}"
            if _fold_case(candidate) not in self.used:
                yield candidate


class OutputDirectory(_StemAllocator):
    """Writes results under unique stems, also when several processes share `directory`."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.directory = directory
        # Candidates that earlier runs occupy, by requested stem and the hash of their first file.
        self._occupied: dict[tuple[str, str], deque[str]] = defaultdict(deque)
        remove_stale_temp_directories(directory)

    def write(self, stem: str, contents: Mapping[str, Content]) -> str:
        """Write one result, and return its stem: `stem`, or `stem-N` if that is taken.

        Existing files with the same content are reused, so repeating a command adds no file.

        Args:
            stem: The preferred stem.
            contents: By suffix, the bytes of each file, or a file on the same file system to move.
        """
        self.directory.mkdir(parents=True, exist_ok=True)
        first_suffix, first_content = next(iter(contents.items()))
        matches = self._occupied.get((stem, _hash_content(first_content)), ()) if self._occupied else ()
        earlier = (matches.popleft() for _ in range(len(matches))) if matches else ()
        for candidate in itertools.chain(earlier, self.generate_candidates(stem)):
            if _fold_case(candidate) not in self.used and self._try_write(candidate, contents):
                break
            with contextlib.suppress(OSError):
                digest = compute_sha256(self.directory / (candidate + first_suffix))
                self._occupied[stem, digest].append(candidate)
        self.used.add(_fold_case(candidate))
        return candidate

    def _try_write(self, stem: str, contents: Mapping[str, Content]) -> bool:
        # The directory's name is the reservation: only one process at a time can create it.
        reservation = hashlib.sha256(_fold_case(stem).encode(errors="replace")).hexdigest()[:32]
        try:
            with hold_temp_directory(self.directory, reservation) as temp_directory:
                missing = {}
                for suffix, content in contents.items():
                    path = self.directory / (stem + suffix)
                    if not path.exists(follow_symlinks=False):
                        missing[path] = content
                    elif not path.is_file() or compute_sha256(path) != _hash_content(content):
                        return False
                # Write every file before publishing any, so that a full disk leaves no partial result.
                for path, content in missing.items():
                    if isinstance(content, bytes):
                        (temp_directory / path.name).write_bytes(content)
                for path, content in missing.items():
                    source = content if isinstance(content, Path) else temp_directory / path.name
                    rename_without_replacing(source, path)
        except FileExistsError:
            return False
        return True

    def write_images(self, images: Iterable[tuple[str, np.ndarray]]) -> None:
        """Write each (stem, image) as a PNG, encoding in threads while `images` computes the next."""
        for stem, data in map_in_threads(lambda item: (item[0], encode_png(item[1])), images):
            self.write(stem, {".png": data})
