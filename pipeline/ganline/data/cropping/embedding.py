"""Make a batch self-contained, for workers that cannot access this machine's files."""

from ganline.data.cropping.items import Item, Span
from ganline.data.storage import FileUploader
from ganline.io.archives import ARCHIVE_ERRORS, SourceFile
from ganline.io.inputs import MAX_FILE_BYTES, PEEK_BYTES, has_video_suffix


class _EmbeddedFile(SourceFile):
    """A file's bytes, or the error of reading them, which the worker then reports as for a local file."""

    content: bytes | Exception

    def read(self, limit: int | None = None) -> bytes:
        if isinstance(self.content, Exception):
            raise self.content
        return self.content[:limit]


def _embed_file(file: SourceFile) -> SourceFile:
    embedded = _EmbeddedFile(*file)
    try:
        is_only_identified = file.size > MAX_FILE_BYTES or has_video_suffix(file.name)
        embedded.content = file.read(PEEK_BYTES if is_only_identified else None)
    except (OSError, *ARCHIVE_ERRORS) as error:
        embedded.content = error
    return embedded


def embed_inputs(items: list[Item], uploader: FileUploader) -> list[Item]:
    def embed_item(item: Item) -> Item:
        if isinstance(item.content, Span):
            return item._replace(content=item.content._replace(path=uploader.upload_file(item.content.path)))
        if isinstance(item.content, SourceFile):
            return item._replace(content=_embed_file(item.content))
        return item

    return list(map(embed_item, items))
