"""The inputs that a layout finds, and the outcomes of cropping them."""

from typing import NamedTuple

import numpy as np

from ganline.data.credits import Credit
from ganline.io.archives import SourceFile
from ganline.io.dataset import Row


class Span(NamedTuple):
    """A time interval of a video, in seconds from its start."""

    path: str
    start_s: float
    end_s: float


class Item(NamedTuple):
    name: str  # the path within the source: for skipped.csv, and to look up its credit
    id: str
    content: SourceFile | Span | np.ndarray
    label: str = ""
    split: str = ""  # the source's own, if it has one
    credit: Credit = Credit()


class Skip(NamedTuple):
    name: str
    reason: str
    is_error: bool = False  # an unusable image, unlike a text file or a duplicate; it counts for `min_kept`


class CropResult(NamedTuple):
    """The rows cropped from one image or video frame."""

    name: str
    rows: list[Row]
    digest: str  # of the whole image's pixels
    is_enlarged: bool
    thumbnail: np.ndarray | None = None  # of a video frame, to detect near-duplicates
