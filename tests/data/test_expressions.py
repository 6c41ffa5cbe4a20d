import numpy as np
import pytest

from ganline.config.errors import UserError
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

FACES = [make_image(seed, 48, 48)[..., 0] for seed in range(7)]
NAMES = ["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"]
USAGES = ["Training"] * 5 + ["PublicTest", "PrivateTest"]
FER = {"layout": "fer2013", "size": 48, "channels": 1}


def make_fer_csv(header="emotion,pixels,Usage", line="{code},{pixels},{usage}", end="\n"):
    rows = (
        line.format(code=code, pixels=" ".join(map(str, face.flat)), usage=usage, name=NAMES[code])
        for code, (face, usage) in enumerate(zip(FACES, USAGES, strict=True))
    )
    return end.join([header, *rows, ""])


FORMS = {
    "icml": make_fer_csv("emotion, Usage, pixels", "{code},{usage},{pixels}"),
    "excel": "\ufeff" + make_fer_csv("EMOTION;Pixels;usage;", "{code},0;{pixels} ;{usage};", "\r\n;;;\r\n"),
    "tabs and a title": "FER2013\n\n" + make_fer_csv("emotion\tpixels\tUsage", "{name}\t{pixels}\t{usage}"),
    "quotes and an index": make_fer_csv('"","emotion","pixels","Usage"', '"{code}","{code}.0","{pixels}","{usage}"'),
}


def test_the_csv_gives_its_pixels_codes_and_splits(tmp_path):
    result = crop_source(write_files(tmp_path, {"fer2013.csv": make_fer_csv()}) / "fer2013.csv", **FER)
    assert np.array_equal([pixels[..., 0] for pixels in result.pixels], FACES)
    assert [row.label for row in result.rows] == NAMES
    assert [row.split for row in result.rows] == ["train"] * 5 + ["validation", "test"]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_csv_gives_the_same_bytes(tmp_path, form):
    clean = crop_source(write_files(tmp_path / "a", {"fer2013.csv": make_fer_csv()}), **FER)
    other = crop_source(write_files(tmp_path / "b", {"DATA.CSV": FORMS[form]}), **FER)
    assert read_files(other.directory) == read_files(clean.directory)
    assert not other.skipped


def test_competition_archive_gives_each_face_once(tmp_path):
    files = {
        "icml_face_data.csv": FORMS["icml"],
        "train.csv": make_fer_csv("emotion,pixels", "{code},{pixels}"),
        "test.csv": make_fer_csv("pixels", "{pixels}"),
        "fer2013.tar.gz": make_tar({"fer2013/fer2013.csv": make_fer_csv().encode()}),
    }
    result = crop_source(write_files(tmp_path / "in", {"all.zip": make_zip(files)}), **FER)
    assert result.counts["splits"] == {"train": 5, "validation": 1, "test": 1}


def test_a_table_without_usage_is_split_by_hash_and_classes_take_synonyms(tmp_path):
    source = write_files(tmp_path / "in", {"train.csv": make_fer_csv("emotion,pixels", "{code},{pixels}")})
    assert set(crop_source(source, **FER, holdout=0.5).counts["splits"]) == {"train", "test"}
    assert [row.label for row in crop_source(source, **FER, classes=["anger", "Happiness"]).rows] == ["angry", "happy"]


def test_bad_rows_are_skipped_by_line(tmp_path):
    full = " ".join(["7"] * 2303)
    bad = f"9,{full} 1,Training\n0,{full},Training\n0,{full} 256,Training\n0,{full} 1,Later\n"
    result = crop_source(write_files(tmp_path / "in", {"f.csv": make_fer_csv() + bad}), **FER)
    assert len(result.rows) == 7
    assert {name: reason.split()[1] for name, reason in result.skipped.items()} == {
        "f.csv, line 9": "emotion",
        "f.csv, line 10": "pixels",
        "f.csv, line 11": "pixels",
        "f.csv, line 12": "Usage",
    }


def test_a_table_without_the_columns_names_them(tmp_path):
    with pytest.raises(UserError, match="no header with emotion and pixels"):
        crop_source(write_files(tmp_path / "in", {"f.csv": make_fer_csv("a,b,c")}), **FER)


def test_fer_directories_are_read_by_name_or_code(tmp_path):
    paths = ["fer/train/Angry/a.png", "fer/train/4/b.png", "fer/test/surprised/c.png"]
    result = crop_source(write_files(tmp_path / "in", dict(zip(paths, map(encode_image, FACES), strict=False))), **FER)
    assert result.counts["classes"] == {"angry": {"train": 1}, "sad": {"train": 1}, "surprise": {"test": 1}}


SEQUENCES = [(subject, sequence) for subject in range(5, 17) for sequence in (1, 2, 3)]
CK_LABELS = {1: (3, "disgust"), 2: (6, "sadness")}  # sequence 3 has no label


def format_ck_name(subject, sequence, frame):
    return f"S{subject:03d}_{sequence:03d}_{frame:08d}"


def make_ck_files():
    frames, labels = {}, {}
    for subject, sequence in SEQUENCES:
        directory = f"S{subject:03d}/{sequence:03d}"
        for frame in range(1, 7):
            name = format_ck_name(subject, sequence, frame)
            frames[f"cohn-kanade-images/{directory}/{name}.png"] = make_png([subject, sequence, frame])
        if sequence in CK_LABELS:
            labels[f"Emotion/{directory}/{name}_emotion.txt"] = f"   {CK_LABELS[sequence][0]:.7e}\r\n".encode()
    return frames, labels


def test_ckplus_takes_peaks_and_keeps_subjects_apart(tmp_path):
    frames, labels = make_ck_files()
    result = crop_source(write_files(tmp_path / "in", frames | labels), layout="ckplus", holdout=0.4)
    assert {row.id: row.label for row in result.rows} == {
        format_ck_name(subject, sequence, frame): CK_LABELS[sequence][1]
        for subject, sequence in SEQUENCES
        if sequence in CK_LABELS
        for frame in (4, 5, 6)
    }
    train, test = ({row.id[:4] for row in result.rows if row.split == split} for split in ("train", "test"))
    assert train and test and not train & test
    assert list(result.skipped.values()) == ["its sequence has no emotion label"] * 12


def test_ckplus_as_two_zips_and_kaggles_doubled_copy_give_the_same_bytes(tmp_path):
    frames, labels = make_ck_files()
    official = {"extended-cohn-kanade-images.zip": make_zip(frames), "Emotion_labels.zip": make_zip(labels)}
    kaggle = {
        f"{wrapper}/{CK_LABELS[sequence][1]}/{format_ck_name(subject, sequence, frame)}.png": make_png(
            [subject, sequence, frame]
        )
        for wrapper in ("CK+48", "ck/CK+48")
        for subject, sequence in SEQUENCES
        if sequence in CK_LABELS
        for frame in (4, 5, 6)
    }
    a, b = (
        crop_source(write_files(tmp_path / name, files), layout="ckplus")
        for name, files in (("a", official), ("b", kaggle))
    )
    assert read_files(a.directory) == read_files(b.directory)


def test_ckplus_neutral_is_the_first_frame_and_labels_are_required(tmp_path):
    frames, labels = make_ck_files()
    with pytest.raises(UserError, match=r"Emotion_labels.zip"):
        crop_source(write_files(tmp_path / "in", frames), layout="ckplus")
    result = crop_source(
        write_files(tmp_path / "in", labels), layout="ckplus", classes=["neutral", "sad"], peak_frames=1
    )
    assert {(row.label, row.id[-1]) for row in result.rows} == {("neutral", "1"), ("sadness", "6")}
