from concurrent.futures import ThreadPoolExecutor

import pytest

from ganline.io.outputs import OutputDirectory, get_output_stem


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_nothing_is_overwritten_and_files_of_one_result_share_a_stem(tmp_path):
    (tmp_path / "cat.png").write_bytes(b"the input")
    OutputDirectory(tmp_path).write("cat", {".png": b"result", ".npy": b"latent"})
    assert read_files(tmp_path) == {"cat.png": b"the input", "cat-2.png": b"result", "cat-2.npy": b"latent"}


def test_two_inputs_with_one_name_both_appear_and_a_repeat_adds_nothing(tmp_path):
    for _ in range(2):
        outputs = OutputDirectory(tmp_path)
        outputs.write("cat", {".png": b"same"})
        outputs.write("Cat", {".png": b"same"})
        assert read_files(tmp_path) == {"cat.png": b"same", "Cat-2.png": b"same"}


@pytest.mark.parametrize(
    ("name", "stem"), [("a/b/Çat (1).JPG", "Çat (1)"), ("v1.5", "v1.5"), ("../..", "image"), ("a:b?.png", "a_b_")]
)
def test_stems(name, stem):
    assert get_output_stem(name) == stem


def test_concurrent_writers_lose_and_mix_nothing(tmp_path):
    def write_results(writer_index):
        outputs = OutputDirectory(tmp_path)
        for index in range(40):
            content = f"{writer_index} {index}".encode()
            outputs.write("cat", {".png": content, ".npy": content})

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(write_results, range(4)))
    files = read_files(tmp_path)
    assert len(files) == 320 and len(set(files.values())) == 160
    assert all(content == files[name.replace(".png", ".npy")] for name, content in files.items())


def test_equal_stems_take_a_linear_number_of_attempts(tmp_path, monkeypatch):
    attempts, try_write = [], OutputDirectory._try_write
    monkeypatch.setattr(OutputDirectory, "_try_write", lambda *args: attempts.append(1) or try_write(*args))
    for indices in (range(50), [50, *range(50)]):  # the second run has one new input, which comes first
        outputs = OutputDirectory(tmp_path)
        for index in indices:
            outputs.write("cat", {".png": bytes([index])})
    assert len(read_files(tmp_path)) == 51
    assert len(attempts) <= 50 + 2 * 51
