import json
from pathlib import PurePosixPath

import pytest

from ganline.config.errors import UserError
from tests.data.factories import crop_source, make_png, make_zip, write_files


def write_source(tmp_path, image_names, other_files=None):
    images = {name: make_png(index) for index, name in enumerate(image_names)}
    return write_files(tmp_path / "in", images | (other_files or {}))


def read_labels(source, **settings):
    rows = crop_source(source, layout="labelled", **settings).rows
    return {PurePosixPath(row.id).name: row.label for row in rows}


def format_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_nvidia_labels_replace_shard_directories_and_sort_numerically(tmp_path):
    names = [f"{index // 6:05d}/img{index}.png" for index in range(12)]
    files = {name: make_png(index) for index, name in enumerate(names)}
    files["dataset.json"] = json.dumps({"labels": [[name, index] for index, name in enumerate(names)]})
    source = write_files(tmp_path / "in", {"cifar.zip": make_zip(files)})
    assert read_labels(source) == {f"img{index}": f"{index:02d}" for index in range(12)}
    assert read_labels(source, classes=[3, "11"], include=["*.png"]) == {"img3": "03", "img11": "11"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("dataset.json", '{"labels": null}', "have no labels"),
        ("dataset.json", '{"labels": [["0/a.png", [0.3, 1.2]]]}', "vectors"),
        ("dataset.json", '{"labels": [', "not valid JSON"),
        ("metadata.jsonl", '{"file_name": "0/a.png", "label": 1}\n{', "line 2 is not valid JSON"),
        ("metadata.csv", "file_name,label\n0/a.png,cat, big\n", "line 2 has more cells"),
        ("metadata.csv", "file_name,label\n0/a.png,café\n".encode("cp1252"), "not UTF-8"),
        ("metadata.csv", "file_name,label\r\n0/a.png,café\r\n".encode("utf-16"), "not UTF-8"),
        ("credits.csv", "file,owner\n*,José\n".encode("cp1252"), "not UTF-8"),
        ("credits.csv", "file\towner\n*\tAnn\n".encode("utf-16"), "not UTF-8"),
        ("list_attr_celeba.txt", "1\nMale Young\na.jpg 1\n", "2 values"),
        ("list_attr_celeba.txt", "1\nMale Young\na.jpg 1 2\n", "other than 1"),
    ],
)
def test_invalid_table_is_reported_by_name(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_labels(write_source(tmp_path, ["0/a.png"], {name: content}))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.csv", "file_name,label\n0/a.png,NA\n1/é.png,chat é\n"),
        (
            "metadata.csv",
            "\ufeffPets\r\n\r\nLabel;File Name;\r\nNA;.\\0\\a.png;\r\n;;\r\nchat e\u0301;1/e\u0301.png;\r\n",
        ),
        (
            "metadata.jsonl",
            format_json_lines({"file_name": "0/a.png", "label": "NA"}, {"file_name": "é.png", "label": ["chat é"]}),
        ),
    ],
)
def test_metadata_gives_labels_and_unlisted_images_are_skipped(tmp_path, name, content):
    source = write_source(tmp_path, ["0/a.png", "1/é.png", "1/other.png"], {name: content})
    assert read_labels(source) == {"a": "NA", "é": "chat é"}
    assert crop_source(source, layout="labelled").skipped == {"1/other.png": f"no label in {name}"}


def test_metadata_in_split_directories_keeps_splits(tmp_path):
    tables = {"train/metadata.csv": "file_name,label\na.png,x\n", "test/metadata.csv": "file_name,label\na.png,y\n"}
    result = crop_source(write_source(tmp_path, ["train/a.png", "test/a.png"], tables), layout="labelled")
    assert result.counts["classes"] == {"x": {"train": 1}, "y": {"test": 1}}


def test_captions_do_not_replace_class_directories(tmp_path):
    files = {"metadata.csv": "file_name,text\ncat/a.png,A cat\n", "dataset.json": "{}"}
    assert read_labels(write_source(tmp_path, ["cat/a.png", "dog/b.png"], files)) == {"a": "cat", "b": "dog"}


CELEBA_TEXT = "4\nBlack_Hair Blond_Hair Male \n1.jpg  1 -1  1\n2.jpg -1  1 -1\n3.jpg  1  1 -1\n4.jpg -1 -1  1\n"
CELEBA_CSV = "image_id,Black_Hair,Blond_Hair,Male\n1.jpg,1,-1,1\n2.jpg,-1,1,-1\n3.jpg,1,1,-1\n4.jpg,-1,-1,1\n"


@pytest.mark.parametrize(
    "files",
    [
        {"Anno/list_attr_celeba.txt": CELEBA_TEXT, "Eval/list_eval_partition.txt": "1.jpg 1\n2.jpg 2\n"},
        {"list_attr_celeba.csv": CELEBA_CSV, "list_eval_partition.csv": "image_id,partition\n1.jpg,1\n2.jpg,2"},
    ],
)
def test_classes_select_among_celeba_attributes(tmp_path, files):
    source = write_source(tmp_path, [f"Img/aligned/{index}.png" for index in range(1, 5)], files)
    with pytest.raises(UserError, match=r"overlap.*Set `classes`.*Black_Hair, Blond_Hair, Male"):
        read_labels(source)
    result = crop_source(source, layout="labelled", classes=["black_hair", "Blond_Hair"])
    assert result.counts["classes"] == {"Black_Hair": {"validation": 1}, "Blond_Hair": {"test": 1}}
    assert result.skipped["Img/aligned/3.png"].startswith("in several of the selected classes")
    assert list(read_labels(source, classes=["Male", "Not_Male"]).values()) == ["Male", "Not_Male", "Not_Male", "Male"]


@pytest.mark.parametrize(
    "expected",
    [
        {"w/trainA": "A train", "w/trainB": "B train", "w/testA": "A test"},
        {"seg_train/seg_train/sea": "sea train", "seg_test/seg_test/ice": "ice test", "seg_pred/seg_pred": None},
        {"train2017/cat": "cat train", "val2017/dog": "dog validation"},
        {"Training Set/cat": "cat train", "Test Set/dog": "dog test"},
        {"train_images/cat": "cat train", "val/dog": "dog validation"},
        {"train/cat": "cat train", "test/dog": "dog test", "extra/cat": "cat train"},
        {"bus": "bus train", "car": "car train", "train": "train train"},
        {"train/bus": "bus train", "train/train": "train train", "test/train": "train test"},
        {
            "bus/train": "bus train",
            "bus/test": "bus test",
            "train/train": "train train",
            "train/val": "train validation",
        },
        {"train/train/cat": "cat train", "test/test/dog": "dog test"},
        {"train_station": "train_station train", "test_tube": "test_tube train"},
        {"contest/cat": "contest train", "trainers/cat": "trainers train"},
    ],
    ids=lambda expected: ",".join(expected),
)
def test_directory_names_give_classes_and_splits(tmp_path, expected):
    source = write_source(tmp_path, [f"{directory}/a.png" for directory in expected])
    rows = crop_source(source, layout="labelled", holdout=0).rows
    assert [f"{row.label} {row.split}" for row in rows] == [expected[key] for key in sorted(expected) if expected[key]]


def test_unrelated_test_directory_does_not_define_splits(tmp_path):
    source = write_source(tmp_path, [f"{name}/a.png" for name in ("train_photo", "test", "val", "Hayao")])
    assert crop_source(source, holdout=0).counts["splits"] == {"train": 4}
