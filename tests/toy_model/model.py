import numpy as np

from ganline.backend.export import ExportSignature
from ganline.backend.interface import ops
from ganline.io.dataset import Dataset
from ganline.io.model_store import open_model
from ganline.metrics.definitions import MetricDefinition
from ganline.metrics.evaluation import Evaluation
from ganline.metrics.figures import Figure
from ganline.nn.block import Block, assign_named_tensors
from ganline.nn.functional import normalize_images, quantize_images
from ganline.training.trainer import Trainer


class Fill(Block):
    def __init__(self):
        super().__init__()
        self.colour = self.create_weight(3)

    def call(self, images):
        return images * 0 + self.colour


class ToyTrainer(Trainer):
    batch_size = 4

    def __init__(self, config):
        super().__init__(config)
        self.networks, self.step_count = {"fill": Fill()}, config.steps
        self.pixels = self.datasets["dataset"].read().pixels

    def init_state(self):
        return {"colour": np.zeros(3, np.float32)}

    def get_batch(self, step):
        return {"pixels": self.pixels}

    def get_update_fns(self, step):
        return [self.update_colour]

    def update_colour(self, state, batch, random):
        error = ops.mean(normalize_images(batch["pixels"]), axis=(0, 1, 2)) - state["colour"]
        return {"colour": state["colour"] + error / 2}, {"error": ops.mean(ops.abs(error))}

    def render_preview(self, state):
        return quantize_images(ops.tile(ops.reshape(state["colour"], (1, 1, 1, 3)), (1, 8, 8, 1)))

    def assign_weights(self, state):
        self.networks["fill"].colour.assign(state["colour"])


class Toy:
    def __init__(self, directory):
        self.model, self.network = open_model(directory, "toy"), Fill()
        assign_named_tensors(self.network, "fill", self.model.load_tensors(), directory)

    def get_export_signature(self, input_name):
        return ExportSignature(self.network, self.network, {"images": ((None, None, None, 3), "float32")})


def evaluate_model(directory, config, evaluate_config):
    toy, images = Toy(directory), Dataset(config.dataset).read().pixels
    filled = np.asarray(quantize_images(toy.network(normalize_images(images))))
    return Evaluation(
        toy.model.card,
        {"colour_error": float(abs(filled.mean() - images.mean()))},
        {"filled": Figure("Each image, filled.", [images[:4], filled[:4]], ["Input", "Filled"])},
        {"colour_error": MetricDefinition("Colour error", "In levels. Lower is better.")},
    )
