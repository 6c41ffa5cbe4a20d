import io
import tarfile
import zipfile

import numpy as np
import pytest

from ganline.config.errors import UserError
from ganline.io import archives, inputs
from ganline.io.inputs import read_images
from tests.data.factories import crop_source, encode_image, make_image, make_png, make_tar, make_zip, write_files

FILES = {"b.png": make_png(0), "a/z [1].PNG": make_png(1), "a/写真.jpg": make_png(2), "no extension": make_png(3)}
IGNORED_FILES = {
    ".DS_Store": b"x",
    "a/Thumbs.db": make_png(9),
    "__MACOSX/._b.png": b"x",
    "a/.hidden/c.png": make_png(8),
    "b.txt": b"x",
}


def list_names(*paths):
    return [name for name, _ in read_images(paths)]


@pytest.mark.parametrize(
    "form", ["directory", "x.zip", "x.ZIP", "x.tar.gz", "x.tar.xz", "x.tar.zst", "x.tar", "misnamed.zip"]
)
def test_directories_and_archives_read_alike(tmp_path, caplog, form):
    files = FILES | IGNORED_FILES
    if form == "directory":
        write_files(tmp_path / form, files)
    else:
        mode = {"x.tar.xz": "w:xz", "x.tar.zst": "w:zst", "x.tar": "w"}.get(form, "w:gz")
        write_files(tmp_path, {form: make_zip(files) if form.lower() == "x.zip" else make_tar(files, mode)})
    found = list(read_images([tmp_path / form]))
    assert [name for name, _ in found] == ["a/z [1].PNG", "a/写真.jpg", "b.png", "no extension"]
    assert np.array_equal([pixels for _, pixels in found], [make_image(seed) for seed in (1, 2, 0, 3)])
    assert not caplog.text


def test_files_datasets_and_nested_archives_in_the_order_given(tmp_path):
    result = crop_source(write_files(tmp_path / "in", {"row.png": make_png(0)}))
    write_files(
        tmp_path, {"z.png": make_png(1), "outer.zip": make_zip({"inner.tar.gz": make_tar({"./a.png": make_png(2)})})}
    )
    assert list_names(tmp_path / "z.png", result.directory, tmp_path / "outer.zip") == ["z.png", "row", "inner/a.png"]


def test_names_from_windows_and_macos_zips(tmp_path):
    data = make_zip({"dir\\a.png": make_png(0), "XXX.png": make_png(1), "cafY.png": make_png(2)})
    data = data.replace(b"XXX.png", "e\u0301.png".encode()).replace(b"cafY", "café".encode("cp437"))
    assert list_names(write_files(tmp_path, {"x.zip": data}) / "x.zip") == ["café.png", "dir/a.png", "é.png"]


def test_a_missing_path_is_refused_before_anything_is_read(tmp_path):
    with pytest.raises(UserError, match="absent does not exist"):
        read_images([write_files(tmp_path, FILES), tmp_path / "absent"])


def test_bad_files_are_reported_and_the_rest_are_read(tmp_path, caplog):
    corrupted = make_zip({"c.png": make_png(1)}).replace(b"IDAT", b"idat")
    write_files(tmp_path, {"a.jpg": b"", "b.png": make_png(0)[:90], "c.zip": corrupted, "d.png": make_png(0)})
    (tmp_path / "e.png").symlink_to("nowhere")
    for name in ("self.png", "self.zip"):
        (tmp_path / name).symlink_to(name)
    (tmp_path / "loop").symlink_to(tmp_path)
    assert list_names(tmp_path) == ["d.png"]
    report = caplog.text
    for line in (
        "a.jpg: the file is empty",
        "b.png: damaged",
        "c.png: damaged in its archive",
        "e.png: cannot be",
        "self.png: cannot be",
        "self.zip: cannot be",
    ):
        assert line in report


@pytest.mark.parametrize("name", ["x.zip", "x.tar.gz", "x.tar.zst", "x.tar"])
def test_a_truncated_archive_is_named(tmp_path, name):
    data = make_zip(FILES) if name == "x.zip" else make_tar(FILES, "w:" + name.partition(".tar.")[2])
    write_files(tmp_path, {name: data[: 600 if name == "x.tar" else len(data) // 2]})
    with pytest.raises(UserError, match=f"{name} is not a whole"):
        list_names(tmp_path / name)


def test_a_large_image_needs_no_extension_and_a_raw_file_never_passes_for_its_thumbnail(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "PEEK_BYTES", 100)
    files = {"large": make_png(0), "video.mkv": bytes(200), "photo.NEF": encode_image(make_image(1), "TIFF")}
    result = crop_source(write_files(tmp_path / "in", files))
    assert [row.id for row in result.rows] == ["large"]
    assert result.skipped == {"video.mkv": "not an image", "photo.NEF": "a camera's raw file; export it as JPEG"}


@pytest.mark.parametrize(("offset", "value", "message"), [(8, 1, "needs a password"), (10, 9, "Deflate64")])
def test_a_zip_that_python_cannot_open_is_named(tmp_path, offset, value, message):
    data = bytearray(make_zip({"a.png": make_png(0)}))
    data[data.index(b"PK\1\2") + offset] = value  # its index entry's flags, or method
    with pytest.raises(UserError, match=message):
        list_names(write_files(tmp_path, {"x.zip": data}))


def test_no_image_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no readable image"):
        list_names(write_files(tmp_path, IGNORED_FILES))


@pytest.mark.parametrize("pack", [make_zip, make_tar])
def test_an_archive_never_writes_outside_its_directory(tmp_path, pack):
    temp_directory = write_files(
        tmp_path / "deep" / "temp_directory",
        {"x.zip": pack({"../../up.png": make_png(0), f"{tmp_path}/abs.png": make_png(1)})},
    )
    files = archives.list_files(temp_directory / "x.zip", temp_directory)
    assert sorted(file.materialize_file(temp_directory).read_bytes() for file in files) == sorted(
        [make_png(0), make_png(1)]
    )
    assert all(path.parent == temp_directory for path in tmp_path.rglob("*") if path.is_file())


def test_a_link_in_a_tar_is_not_followed(tmp_path):
    write_files(tmp_path, {"private.png": make_png(0)})
    with tarfile.open(tmp_path / "x.tar", "w") as archive:
        link = tarfile.TarInfo("link.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.png")
        archive.addfile(link, io.BytesIO())
    assert archives.list_files(tmp_path / "x.tar", tmp_path) == []


@pytest.mark.parametrize("pack", [lambda files: make_zip(files, zipfile.ZIP_DEFLATED), make_tar])
def test_an_archive_that_unpacks_past_the_limit_is_refused_unread(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(archives, "RATIO_EXEMPT_BYTES", 10**6)
    write_files(tmp_path, {"x.zip": pack({"a.png": bytes(4 * 10**6)})})
    with pytest.raises(UserError, match="The limit is 200 times"):
        archives.list_files(tmp_path / "x.zip", tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 10**5
