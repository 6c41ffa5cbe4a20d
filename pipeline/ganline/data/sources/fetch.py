"""Fetch one source into a directory. Each source's libraries are imported only when it is used."""

from pathlib import Path

from ganline.data.sources.config import FetchConfig
from ganline.io.files import create_directory_atomically


def fetch_source(config: FetchConfig, output_directory: Path) -> None:
    match config.source:
        case "sample":
            from ganline.data.sources.sample import fetch_files
        case "url":
            from ganline.data.sources.url import fetch_files
        case "huggingface":
            from ganline.data.sources.huggingface import fetch_files
        case "kaggle":
            from ganline.data.sources.kaggle import fetch_files
        case "flickr":
            from ganline.data.sources.flickr import fetch_files
    with create_directory_atomically(output_directory) as directory:
        fetch_files(config, directory)
