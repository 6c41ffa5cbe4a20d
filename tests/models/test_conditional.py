"""Class-conditional StyleGAN2: NVIDIA's pickles, the model's methods, the commands, training and evaluation."""

import numpy as np
import pytest

import ganline
from ganline.cli.main import main
from ganline.config.errors import UserError
from ganline.io.dataset import Dataset
from ganline.io.images import decode_image
from ganline.io.pickles import get_arrays, read_pickle
from ganline.metrics.evaluation_config import EvaluateConfig
from ganline.models.encoder.config import PairsConfig
from ganline.models.encoder.pairs import sample_pairs
from ganline.models.stylegan2.config import StyleGAN2Config
from ganline.models.stylegan2.evaluation import evaluate_model
from ganline.models.stylegan2.inference import StyleGAN2
from ganline.models.stylegan2.networks import Discriminator
from ganline.models.stylegan2.nvidia_formats import read_network
from ganline.models.stylegan2.nvidia_import import import_pickle
from ganline.nn.block import assign_named_tensors
from tests.helpers import ROOT, create_trainer, train_model
from tests.models.test_import import assert_tensors_match, create_tensorflow_networks, write_pickle

PICKLE = ROOT / "tests/oracle/conditional16.pkl"
EXPECTED = np.load(PICKLE.with_suffix(".npz"))
CLASSES = ["cat", "dog", "owl"]
TINY = {"init_from": "data/none", "conditional": True, "channel_base": 128, "w_dim": 8, "precision": "float32"}


@pytest.fixture(scope="module")
def gan(tmp_path_factory):
    directory = tmp_path_factory.mktemp("conditional") / "model"
    import_pickle(PICKLE, directory, "none", CLASSES)
    return StyleGAN2(directory)


def run_command(*arguments):
    assert not main([str(argument) for argument in arguments])


@pytest.mark.both_backends
def test_an_imported_pickle_gives_the_reference_images_and_logits(gan):
    discriminator = Discriminator(**gan.model.architecture["discriminator"])
    assign_named_tensors(discriminator, "discriminator", gan.model.load_tensors(), PICKLE)
    images = gan.generator.synthesize_from_z(EXPECTED["z"], EXPECTED["labels"])
    np.testing.assert_allclose(images, EXPECTED["image"], atol=1e-4)
    np.testing.assert_allclose(discriminator(EXPECTED["image"], EXPECTED["labels"]), EXPECTED["d_logit"], atol=1e-4)


def test_a_tensorflow_pickle_gives_the_same_tensors(gan, tmp_path):
    tensors, source = gan.model.load_tensors(), read_network(read_pickle(PICKLE)["D"]).tensors
    networks = create_tensorflow_networks(tensors, 3, 2, label_size=3)
    networks[2].components["mapping"].variables += [
        ("LabelEmbed/weight", tensors["generator.embedding.kernel"]),
        ("LabelEmbed/bias", tensors["generator.embedding.bias"]),
    ]
    scopes = {"Output": ("b4.out", 1), "LabelEmbed": ("mapping.embed", 1)}
    scopes |= {f"Mapping{index}": (f"mapping.fc{index}", 0.1) for index in range(2)}  # for `mapping_lrmul` 0.1
    networks[1].variables += [
        (f"{scope}/{suffix}", scale * source[f"{layer}.{suffix}"].T)
        for scope, (layer, scale) in scopes.items()
        for suffix in ("weight", "bias")
    ]
    import_pickle(write_pickle(networks, tmp_path / "n.pkl"), tmp_path / "model")
    imported = StyleGAN2(tmp_path / "model")
    assert imported.classes == ["0", "1", "2"]
    assert_tensors_match(imported.model.load_tensors(), tensors)


@pytest.mark.parametrize("names", [["a", "b"], ["a", "a", "b"], ["a", "b", ""]])
def test_import_needs_one_distinct_name_for_each_class(tmp_path, names):
    with pytest.raises(UserError, match="needs 3 distinct names"):
        import_pickle(PICKLE, tmp_path / "model", classes=names)


def test_the_pytorch_export_has_the_pickles_tensors(gan, tmp_path):
    run_command("export", gan.model.directory, tmp_path / "g.pt", "--format", "pytorch")
    content = read_pickle(tmp_path / "g.pt")
    assert content["init_kwargs"]["c_dim"] == 3
    assert_tensors_match(get_arrays(content["state_dict"]), read_network(read_pickle(PICKLE)["G_ema"]).tensors)


def test_the_saved_model_takes_labels(gan, tmp_path):
    tf = pytest.importorskip("tensorflow")
    run_command("export", gan.model.directory, tmp_path / "saved", "--format", "savedmodel")
    images = tf.saved_model.load(tmp_path / "saved").serve(EXPECTED["z"], EXPECTED["labels"])["pictures"]
    np.testing.assert_allclose(images, EXPECTED["image"], atol=1e-4)


def test_a_seed_has_the_selected_class_or_else_its_remainder(gan):
    for seed in (3, 4, 5):
        np.testing.assert_array_equal(gan.latents(seed), gan.select_class(CLASSES[seed % 3]).latents(seed))
    assert np.abs(gan.select_class("dog").latents(3) - gan.latents(3)).max() > 0.1


def test_truncation_moves_towards_the_average_of_the_class(gan):
    for name in CLASSES:
        view = gan.select_class(name)
        np.testing.assert_allclose(view.truncate(view.latents(0), 0)[0], view.sample_w(5000).mean(axis=0), atol=0.05)
    averages = gan.broadcast_w(np.stack([gan.select_class(name).w_avg for name in CLASSES]))
    np.testing.assert_allclose(gan.truncate(averages + 0.01, 0), averages)


def test_an_unknown_class_is_rejected(gan, oracle_model):
    with pytest.raises(UserError, match=r"no class 'dogs'.*dog"):
        gan.select_class("dogs")
    with pytest.raises(UserError, match="not a conditional model"):
        StyleGAN2(oracle_model).select_class("dog")


def test_the_commands_take_a_class(gan, tmp_path):
    view, common = gan.select_class("owl"), [gan.model.directory, "--class", "owl", "--out"]
    expected = view.generate_images(0, psi=0.5).astype(int)
    run_command("generate", *common, tmp_path, "--seeds", 0, "--psi", 0.5)
    run_command("mix", *common, tmp_path, "--seeds", 1, "--with-seeds", 0, "--band", "fine", "--psi", 0.5)
    run_command("interpolate", *common, tmp_path / "loop.gif", "--seeds", "0-1", "--frames", 1, "--psi", 0.5)
    image_path = tmp_path / "0000-seed0.png"
    assert np.abs(decode_image(image_path.read_bytes()) - expected).max() <= 1
    assert np.abs(ganline.read_image(tmp_path / "fine.png")[:16, -16:] - expected).max() <= 1
    assert np.abs(ganline.read_image(tmp_path / "loop.gif")[..., :3] - expected).mean() < 8  # GIF has a palette
    run_command("project", *common, tmp_path / "projected", image_path, "--steps", 0, "--lpips-weight", 0)
    np.testing.assert_allclose(np.load(tmp_path / "projected/0000-seed0.npy")[0], view.w_avg, atol=0.05)


def test_pairs_have_the_label_of_their_latent(gan, tmp_path):
    sample_pairs(PairsConfig(generator=gan.model.directory, count=192, holdout=0), tmp_path / "pairs")
    pairs = Dataset(tmp_path / "pairs").read()
    averages = np.stack([gan.select_class(name).w_avg for name in CLASSES])
    for label in range(3):
        mean = pairs.latents[pairs.labels == label].reshape(-1, gan.generator.w_dim).mean(axis=0)
        assert np.linalg.norm(averages - mean, axis=1).argmin() == label


def test_training_needs_two_classes_with_training_images(make_dataset):
    with pytest.raises(UserError, match="at least 2 classes"):
        create_trainer(StyleGAN2Config(dataset=make_dataset(), **TINY))
    with pytest.raises(UserError, match="no `train` images of the class 'd'"):
        create_trainer(StyleGAN2Config(dataset=make_dataset(count=4, classes="abcd"), **TINY))
    with pytest.raises(UserError, match="6 images with no class"):
        create_trainer(StyleGAN2Config(dataset=make_dataset(classes=("a", "b", "")), **TINY))


def test_each_class_learns_its_own_brightness_and_gets_metrics(make_dataset, make_run_paths):
    dataset, run = make_dataset(classes=("dark", "light")), make_run_paths()
    settings = {"kimg": 1.6, "batch": 8, "learning_rate": 0.02, "r1_gamma": 1, "augment": "none", "score_samples": 0}
    config = StyleGAN2Config(dataset=dataset, recipe="long", path_length_weight=0, **settings, **TINY)
    train_model(config, run)
    model = StyleGAN2(run.model)
    means = [model.select_class(name).generate_images(range(16)).mean() for name in model.classes]
    assert means == pytest.approx([32, 92], abs=20)
    evaluation = evaluate_model(
        run.model, config, EvaluateConfig(network="dinov2-small", samples=8, classifier_kimg=0.2)
    )
    assert evaluation.metrics["by_class"].keys() == {"dark", "light"}
    assert evaluation.metrics["by_class"]["dark"].keys() == {"kid", "kid_error", "precision", "recall", "accuracy"}
    assert evaluation.figures["classes"].row_labels == ["dark", "light"]
