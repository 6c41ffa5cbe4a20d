"""What decides a run's checkpoint key."""

from ganline.config.inputs import ModelInfo
from ganline.io.code import compute_code_digest
from ganline.io.files import compute_sha256
from ganline.nn.pretrained.weights import resolve_weights_file
from ganline.training.checkpoint_store import RunIdentity
from ganline.training.checkpoints import ModelMetadata
from ganline.training.trainer import Trainer


def compute_run_identity(trainer: Trainer, metadata: ModelMetadata) -> RunIdentity:
    inputs = {name: source["sha256"] for name, source in metadata.data.items()}
    inputs |= {name: info.identity for name, info in trainer.inputs.items() if isinstance(info, ModelInfo)}
    inputs |= {
        ref.name: compute_sha256(resolve_weights_file(ref.name, ref.path))
        for ref in trainer.config.list_pretrained_weights()
        if not ref.monitoring
    }
    code = compute_code_digest(type(trainer).__module__, "ganline.training.loop")
    return RunIdentity(code, trainer.config.get_keyed_settings(), inputs)
