import numpy as np
import pandas as pd
import pytest

from ganline.cli.main import create_app
from ganline.config.errors import UserError
from ganline.config.params import validate_config
from ganline.data.cropping.config import DatasetConfig
from ganline.io.dataset import Dataset
from ganline.io.images import crop_center_square, decode_image
from tests.data.factories import (
    crop_source,
    encode_image,
    make_image,
    make_png,
    make_tar,
    make_zip,
    read_files,
    write_files,
)

CLEAN = {f"{label}/{index}.png": make_png([index, ord(label[0])]) for label in ("cat", "dog") for index in range(8)}


def add_prefix(directory, files):
    return {f"{directory}/{name}": content for name, content in files.items()}


UNRELATED_FILES = {".DS_Store": b"x", "__MACOSX/cat/._0.png": b"x", "README.txt": b"hello", "notes/a.txt": b"hello"}
VARIANTS = {
    "wrappers": add_prefix("My Data (1)/images", CLEAN) | UNRELATED_FILES,
    "a wrapper named test": add_prefix("test", CLEAN),
    "zip": {"pets.zip": make_zip(add_prefix("pets", CLEAN) | UNRELATED_FILES)},
    "tar in a zip": {"pets.zip": make_zip({"pets.tar.gz": make_tar(dict(reversed(CLEAN.items())))})},
    "wrong extension": {name.replace(".png", ".JPG"): content for name, content in CLEAN.items()},
    "tiff": {
        name.replace(".png", ".tif"): encode_image(decode_image(content), "TIFF") for name, content in CLEAN.items()
    },
    "captions": CLEAN | {f"{name}.{kind}": b"a pet" for name in CLEAN for kind in ("txt", "xmp")},
}


@pytest.mark.parametrize("layout", ["images", "labelled"])
@pytest.mark.parametrize("form", VARIANTS)
def test_packaging_and_unrelated_files_do_not_change_output(tmp_path, form, layout):
    settings = {"layout": layout, "crops": 2, "holdout": 0.3}
    clean = crop_source(write_files(tmp_path / "clean", CLEAN), **settings)
    assert read_files(crop_source(write_files(tmp_path / "other", VARIANTS[form]), **settings).directory) == read_files(
        clean.directory
    )


def test_dataset_matches_its_counts_and_image_grid(tmp_path):
    result = crop_source(write_files(tmp_path / "in", CLEAN), layout="labelled", holdout=0.3)
    table = pd.read_parquet(result.directory)
    assert list(table.id) == [name.removesuffix(".png") for name in CLEAN]
    assert np.array_equal(result.pixels, [crop_center_square(decode_image(content), 16) for content in CLEAN.values()])
    assert result.counts["splits"] == table.split.value_counts().to_dict()
    assert result.counts["classes"]["dog"] == table[table.label == "dog"].split.value_counts().to_dict()
    assert (result.counts["count"], result.counts["skipped"]) == (16, 0)
    assert np.array_equal(
        decode_image((result.report_directory / "sheet.png").read_bytes())[18:34, :16], result.pixels[8]
    )
    assert Dataset(result.directory).card["made"]["faces"] is None


def test_renaming_or_adding_images_changes_no_split(tmp_path):
    before = crop_source(write_files(tmp_path / "a", CLEAN), holdout=0.5)
    renamed = {f"new/é {index}.png": content for index, content in enumerate(CLEAN.values())}
    after = crop_source(write_files(tmp_path / "b", renamed | {"more.png": make_png(99)}), holdout=0.5)
    assert {(row.image, row.split) for row in before.rows} < {(row.image, row.split) for row in after.rows}
    assert {row.split for row in before.rows} == {"train", "test"}


@pytest.mark.parametrize("pattern", ["{split}/{label}", "{label}/{split}", "x/{split}/images/{label}/2019"])
def test_a_source_keeps_its_own_split(tmp_path, pattern):
    paths = [("Train", "cat"), ("val", "Cat"), ("test", "dog")]
    files = {pattern.format(split=s, label=label) + "/a.png": make_png(n) for n, (s, label) in enumerate(paths)}
    result = crop_source(write_files(tmp_path / "in", files), layout="labelled")
    assert result.counts["classes"] == {"cat": {"train": 1, "validation": 1}, "dog": {"test": 1}}


def test_classes_and_include_filter_images(tmp_path):
    source = write_files(tmp_path / "in", add_prefix("pets", CLEAN) | {"preview.png": make_png(50)})
    result = crop_source(source, layout="labelled", classes=["DOG"])
    assert [row.label for row in result.rows] == ["dog"] * 8
    assert result.skipped == {"preview.png": "not in a class directory"}
    assert [row.id for row in crop_source(source, include=["cat/[01].*"]).rows] == ["0", "1"]
    with pytest.raises(UserError, match=r"has no dogs. Did you mean dog"):
        crop_source(source, layout="labelled", classes=["dogs"])
    with pytest.raises(UserError, match="matches include"):
        crop_source(source, include=["bird"])


def test_skipped_files_have_reasons_and_stay_text(tmp_path):
    files = {
        "a.png": make_png(0),
        "a.jpg": make_png(1),
        "b.png": make_png(2),
        "copy.bmp": encode_image(make_image(0), "BMP"),
    }
    files |= {"=cmd().png": make_png(3)[:90], "tiny.png": encode_image(make_image(4, 8, 8))}
    result = crop_source(write_files(tmp_path / "in", files), min_size=10)
    assert [row.id for row in result.rows] == ["a", "a~2", "b"]
    assert result.skipped.pop("'=cmd().png").startswith("damaged image")
    assert result.skipped == {"copy.bmp": "duplicate of a.png", "tiny.png": "too small: 8 pixels, and min_size is 10"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.png": make_png(0), "b.png": b"x", "c.png": b"x"}, r"(?s)Only 1 of the 3 .*b\.png: not an image"),
        ({"a.txt": b"x"}, "Nothing in .* can be used"),
        ({".DS_Store": b"x"}, "It contains no images"),
    ],
)
def test_too_few_usable_images_is_an_error_without_output(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        crop_source(write_files(tmp_path / "in", files))
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_random_crops_are_windows_of_the_image_in_one_split(tmp_path):
    y, x = np.indices((64, 96), np.uint8)
    source = write_files(tmp_path / "in", {"a.png": encode_image(np.dstack([y, x, x]))})
    result = crop_source(source, crops=12, window=[0.25, 0.25], holdout=0.5)
    for pixels in result.pixels:
        top, left, _ = pixels[0, 0]
        assert np.array_equal(pixels, np.dstack([y, x, x])[top : top + 16, left : left + 16])
    assert len({row.image for row in result.rows}) == 12
    assert len({row.split for row in result.rows}) == 1
    assert crop_source(source, crops=12, window=[0.25, 0.25], holdout=0.5, seed=1).rows != result.rows


def test_credits_reach_the_rows_and_a_subject_stays_in_one_split(tmp_path):
    table = "File;Owner;Licence;Subject\n*;Ann;CC0;\n" + "".join(f"{name};;;{name[4]}\n" for name in CLEAN)
    result = crop_source(write_files(tmp_path / "in", add_prefix("w", CLEAN | {"credits.csv": table})), holdout=0.5)
    assert {(row.owner, row.licence) for row in result.rows} == {("Ann", "CC0")}
    splits = [row.split for row in result.rows]
    assert splits[:8] == splits[8:] and set(splits) == {"train", "test"}


@pytest.mark.parametrize(("layout", "words"), [("ckplus", "Request it from"), ("film", "your own copy")])
def test_a_missing_path_says_how_to_obtain_it(tmp_path, layout, words):
    with pytest.raises(UserError, match=words):
        crop_source(tmp_path / "absent", layout=layout)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"crops": 2, "faces": "dlib"}, "either crops or faces"),
        ({"crops": 2, "fit": "pad"}, "remove crops and faces"),
        ({"window": [0.2, 0.4]}, "no effect without crops"),
        ({"film": {"skip_start_s": 5}}, "no effect without layout: film"),
        ({"classes": ["a"]}, "a layout with classes"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        validate_config(DatasetConfig, {"path": "x", "size": 16} | settings)


def test_the_command_matches_the_stage_and_overwrites_nothing(tmp_path):
    def run_command(source, output, *flags):
        create_app()(["dataset", str(source), str(output), "--size", "16", *flags])

    source = write_files(tmp_path / "in", CLEAN)
    run_command(source, tmp_path / "out", "--layout", "labelled", "--channels", "1", "--classes", "cat")
    result = crop_source(source, layout="labelled", channels=1, classes=["cat"])
    assert read_files(tmp_path / "out") == read_files(result.directory)
    assert read_files(tmp_path / "out.report") == read_files(result.report_directory)
    for output, message in ((tmp_path / "out", "never overwritten"), (source / "set", "inside its source")):
        with pytest.raises(UserError, match=message):
            run_command(source, output)
    assert read_files(source) == CLEAN


@pytest.mark.parametrize("transpose", [False, True])
def test_padding_keeps_whole_image_on_border_color(tmp_path, transpose):
    sprite = np.full((16, 8, 3), (10, 120, 200), np.uint8)
    sprite[:2, 3:5] = 255
    expected = np.full((16, 16, 3), (10, 120, 200), np.uint8)
    expected[:, 4:12] = sprite
    if transpose:
        sprite, expected = sprite.swapaxes(0, 1), expected.swapaxes(0, 1)
    source = write_files(tmp_path / "in", {"a.png": encode_image(sprite)})
    result = crop_source(source, fit="pad", min_size=16)
    assert np.array_equal(result.pixels[0], expected)
    assert Dataset(result.directory).card["made"]["fit"] == "pad"
    assert "fit" not in Dataset(crop_source(source, fit="crop").directory).card["made"]


@pytest.mark.parametrize(("corner_alpha", "expected_background"), [(0, 255), (255, 30)])
def test_padding_is_white_only_for_transparent_images(tmp_path, corner_alpha, expected_background):
    sprite = np.full((64, 32, 4), (30, 30, 30, 255), np.uint8)
    sprite[0, 0, 3] = corner_alpha
    source = write_files(tmp_path / "in", {"a.png": encode_image(sprite)})
    (pixels,) = crop_source(source, fit="pad", channels=1).pixels
    assert (pixels[:, :4] == expected_background).all() and (pixels[4:, 4:12] == 30).all()
