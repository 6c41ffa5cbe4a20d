"""Using a checkpoint under code or settings other than those that wrote it."""

from ganline.config.errors import UserError
from ganline.training.checkpoint_store import CheckpointStore
from ganline.training.checkpoints import Checkpoint, flatten_state
from ganline.training.loop import TrainingLoop


def require_same_shapes(loop: TrainingLoop, source: CheckpointStore, checkpoint: Checkpoint) -> None:
    stored, expected = (
        {name: tensor.shape for name, tensor in flatten_state(state).items()}
        for state in (checkpoint.state, loop.trainer.init_state())
    )
    for name in sorted(stored.keys() | expected.keys()):
        if stored.get(name) != expected.get(name):
            raise UserError(
                f"The checkpoint in {source.directory} does not fit the run's current settings: {name} has shape "
                f"{stored.get(name)}, and {expected.get(name)} is expected. Restore the settings that it had."
            )


def adopt_checkpoint(loop: TrainingLoop, source: CheckpointStore, checkpoint: Checkpoint) -> None:
    """Copy `checkpoint` to the key of `loop`, so that the run resumes from it. The model's card records this."""
    require_same_shapes(loop, source, checkpoint)
    trainer = loop.trainer
    if checkpoint.model and checkpoint.model.trained["kimg"] != loop.count_kimg(checkpoint, checkpoint.step):
        raise UserError(f"The checkpoint in {source.directory} has another `batch`. Restore that setting.")
    if checkpoint.step > trainer.step_count:
        raise UserError(
            f"The checkpoint is at step {checkpoint.step}, and the run has only {trainer.step_count}. Raise `kimg`."
        )
    with loop.store.lock(loop.identity):
        if later := [path for path in loop.store.list_paths() if int(path.stem) >= checkpoint.step]:
            raise UserError(f"The run already has a checkpoint of its own at that step or later: {later[-1]}.")
        changes = loop.identity.list_changes(source.read_identity())
        checkpoint.adopted.append({"kimg": loop.count_kimg(checkpoint, checkpoint.step), "changes": changes})
        loop.store.save(checkpoint, loop.export_model(checkpoint))
