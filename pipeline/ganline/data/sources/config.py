"""The settings of one entry under `fetch`. None is a credential: those come from the environment."""

import re
from datetime import date
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, model_validator

from ganline.config.params import BaseConfig

# Each source's (required, optional) keys.
SOURCE_KEYS = {
    "sample": ({"name"}, {"count"}),
    "url": ({"url", "sha256"}, {"licence"}),
    "huggingface": ({"dataset"}, {"revision", "include", "licence"}),
    "kaggle": ({"dataset"}, {"version", "licence"}),
    "flickr": ({"text"}, {"count", "licences", "uploaded_before"}),
}
FlickrLicence = Annotated[int, Field(ge=0, le=16)]


class FetchConfig(BaseConfig):
    source: Literal["sample", "url", "huggingface", "kaggle", "flickr"] = Field(
        description="Where the data comes from."
    )
    name: Literal["faces", "expressions", "photos", "film"] | None = Field(
        None, description="sample: the built-in dataset."
    )
    count: PositiveInt | None = Field(
        None, description="sample: faces (2000) or people (400) to render. flickr: photos to keep (1000)."
    )
    url: str = Field("", description="url: the URL of a file or archive.")
    sha256: str = Field("", description="url: the file's checksum; `unknown` downloads it, shows it and stops.")
    dataset: str = Field("", description="huggingface, kaggle: owner/name.")
    revision: str = Field("main", description="huggingface: a commit, tag or branch.")
    version: PositiveInt | None = Field(None, description="kaggle: a version number; the latest if left out.")
    include: tuple[str, ...] = Field(
        (), description="huggingface: download only the files that match one of these patterns."
    )
    licence: str = Field("", description="url, huggingface, kaggle: the licence, stored with every image.")
    text: str = Field("", description="flickr: the search query.")
    licences: tuple[FlickrLicence, ...] = Field(
        (4, 5, 7, 8, 9, 10, 11, 12),
        min_length=1,
        description="flickr: licence numbers to accept; by default CC BY, CC BY-SA, CC0 and public domain.",
    )
    uploaded_before: date | None = Field(
        None, description="flickr: a date, so that later uploads do not change the result."
    )

    @model_validator(mode="after")
    def _check_source_keys(self) -> Self:
        required, optional = SOURCE_KEYS[self.source]
        if missing := sorted(key for key in required if not getattr(self, key)):
            raise ValueError(f"source {self.source} needs {' and '.join(missing)}. Add it")
        if others := sorted(self.model_fields_set - required - optional - {"source"}):
            raise ValueError(f"source {self.source} does not use {' or '.join(others)}. Remove it")
        if self.count and self.name in ("photos", "film"):
            raise ValueError(f"the sample {self.name} has no count. Set crops under `datasets` instead")
        if not re.fullmatch(r"([0-9a-fA-F]{64}|unknown)?", self.sha256):
            raise ValueError("sha256 must be 64 hexadecimal digits. Write `unknown` to be shown the file's")
        if not re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)?", self.dataset):
            raise ValueError("dataset must be owner/name, as at the end of its page's URL")
        url_parts = urlsplit(self.url)
        if self.url and (url_parts.scheme not in ("http", "https") or not url_parts.hostname):
            raise ValueError("url must start with https:// or http://. For a local file, set path under `datasets`")
        if url_parts.username or url_parts.password:
            raise ValueError("url must not hold a password, as params.yaml is shared. Put it in ~/.netrc")
        return self
