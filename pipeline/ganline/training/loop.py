"""The training loop."""

import copy
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import Any

import numpy as np

from ganline.backend.interface import compile_function, framework, keras, resolve_precision, to_device, to_numpy
from ganline.config.errors import UserError
from ganline.io.files import create_directory_atomically, require_unused_path, write_file_atomically
from ganline.io.image_grid import make_image_grid, save_png
from ganline.training.adam import drop_moments
from ganline.training.checkpoint_store import CheckpointStore, list_stores
from ganline.training.checkpoints import Checkpoint, ExportedModel, Snapshot, TrainState
from ganline.training.history import MIN_STEPS_PER_ROW, is_row_end, is_scored
from ganline.training.identity import compute_run_identity
from ganline.training.monitor import TrainingMonitor
from ganline.training.run import RunPaths
from ganline.training.runner import StepRunner
from ganline.training.trainer import Scalars, Trainer

logger = logging.getLogger(__name__)
CHECKPOINT_SECONDS = 180
FIRST_PREVIEW_STEP = 32


@contextmanager
def _defer_stop_signals() -> Iterator[list[int]]:
    """Record SIGINT and SIGTERM, so that the current step finishes and is saved."""
    received: list[int] = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if is_main_thread else ())
    }
    try:
        yield received
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt


def _select_better(best: Snapshot | None, candidate: Snapshot) -> Snapshot | None:
    if candidate.score is None or (best and best.score is not None and best.score <= candidate.score):
        return best
    return candidate


class TrainingLoop:
    """Trains from the latest checkpoint with the trainer's key, if there is one."""

    def __init__(self, kind: str, trainer: Trainer, paths: RunPaths) -> None:
        self.trainer, self.paths = trainer, paths
        self.metadata = trainer.get_metadata(kind)
        self.identity = compute_run_identity(trainer, self.metadata)
        self.store = CheckpointStore(paths.checkpoints / self.identity.key)
        self.precision = resolve_precision(trainer.config.precision)
        self.runner = StepRunner(trainer)
        self._render_preview = compile_function(trainer.render_preview, trainer.frozen)

    def count_kimg(self, checkpoint: Checkpoint, step: int) -> float:
        """The thousands of images trained on before `step`."""
        return (step - checkpoint.skipped_steps) * self.trainer.batch_size / 1000

    def export_model(self, checkpoint: Checkpoint, snapshot: Snapshot | None = None) -> ExportedModel:
        """The model of `snapshot`, or of the checkpoint's own state."""
        state, kimg, score = snapshot or (checkpoint.state, self.count_kimg(checkpoint, checkpoint.step), None)
        trained: dict[str, Any] = {"kimg": kimg, "score": score, "precision": self.precision}
        if checkpoint.adopted:
            trained["adopted"] = checkpoint.adopted
        return ExportedModel(self.metadata, self.trainer.export_weights(state), trained)

    def _copy_finite_to_host(self, tensors: Any, step: int) -> Any:
        arrays = to_numpy(tensors)
        if not all(np.isfinite(array).all() for array in keras.tree.flatten(arrays)):
            raise UserError(
                f"Training {self.paths.model} reached a non-finite value by step {step}. Earlier checkpoints are "
                f"kept in {self.paths.checkpoints}. Lower `learning_rate`, or set `precision: float32`."
            )
        return arrays

    def _take_snapshot(self, state: TrainState, kimg: float) -> Snapshot:
        score = self.trainer.compute_score(state) if self.trainer.compute_score else None
        return Snapshot(to_numpy(drop_moments(state)), kimg, score)

    def _load_checkpoint(self) -> Checkpoint:
        label, step_count = self.paths.model, self.trainer.step_count
        if checkpoint := self.store.load_latest(step_count):
            logger.info("%s: resuming from step %d of %d", label, checkpoint.step, step_count)
            best, model = checkpoint.best, checkpoint.model
            # A score is comparable only with those computed under the same settings.
            if best and self.trainer.compute_score and not (model and model.metadata == self.metadata):
                checkpoint.best = self._take_snapshot(to_device(best.state), best.kimg)
            return checkpoint
        if stores := list_stores(self.paths.checkpoints):
            changes = self.identity.list_changes(stores[0].read_identity()) or ["the length, now shorter"]
            logger.warning(
                "%s: restarting from step 0. Changed since the checkpoint at step %d: %s. The old checkpoints "
                "are kept in %s.%s",
                *(label, int(stores[0].list_paths()[-1].stem), ", ".join(changes), stores[0].directory),
                f" To resume from them, stop this and run {self.paths.adopt_command}."
                * bool(self.paths.adopt_command and stores[0].directory != self.store.directory),
            )
        return Checkpoint(self.trainer.init_state())

    def _get_next_step(self, checkpoint: Checkpoint, steps_done: int) -> int:
        """`steps_done`, or the start of the next phase if this one has stopped improving."""
        trainer = self.trainer
        if not (trainer.patience and is_scored(steps_done)):
            return steps_done
        phase_start = max(step for step in (0, *trainer.phase_starts) if step < steps_done)
        if checkpoint.history.count_scores_since_best(self.count_kimg(checkpoint, phase_start)) < trainer.patience:
            return steps_done
        return min(step for step in (*trainer.phase_starts, trainer.step_count) if step >= steps_done)

    def _is_snapshot_due(self, steps_done: int) -> bool:
        interval = max(round(self.trainer.config.snapshot_kimg * 1000), 1) / self.trainer.batch_size
        crosses_multiple = math.floor(steps_done / interval) > math.floor((steps_done - 1) / interval)
        return bool(self.trainer.config.snapshot_kimg) and crosses_multiple

    def _run_steps(self, checkpoint: Checkpoint, state: TrainState, monitor: TrainingMonitor) -> None:
        """Advance `checkpoint` to the last step, or until a signal arrives."""
        trainer, history = self.trainer, checkpoint.history
        pending: list[Scalars] = []  # left on the device, so that no step waits for the previous one
        saved_at = time.monotonic()
        with _defer_stop_signals() as signals:
            while checkpoint.step < trainer.step_count:
                state, scalars = self.runner.run_step(state, checkpoint.step)
                pending.append(scalars)
                steps_done = checkpoint.step + 1
                kimg, is_stopping = self.count_kimg(checkpoint, steps_done), bool(signals)
                is_permanent = self._is_snapshot_due(steps_done)
                is_saving = is_stopping or is_permanent or steps_done == trainer.step_count
                is_saving |= time.monotonic() - saved_at > CHECKPOINT_SECONDS

                if is_saving or steps_done % MIN_STEPS_PER_ROW == 0:
                    for scalars in self._copy_finite_to_host(pending, steps_done):
                        history.add_scalars({name: float(value) for name, value in scalars.items()})
                    pending.clear()
                if is_scored(steps_done) and (snapshot := self._take_snapshot(state, kimg)).score is not None:
                    history.add_scalars({"score": snapshot.score})
                    checkpoint.best = _select_better(checkpoint.best, snapshot)
                if is_row_end(steps_done):
                    monitor.log_scalars(history.end_row(kimg), steps_done * trainer.batch_size)
                if steps_done >= FIRST_PREVIEW_STEP and steps_done.bit_count() == 1:
                    checkpoint.previews.append(np.asarray(self._render_preview(state)))

                checkpoint.step = self._get_next_step(checkpoint, steps_done)
                checkpoint.skipped_steps += checkpoint.step - steps_done
                is_saving |= checkpoint.step > steps_done
                image = checkpoint.step * trainer.batch_size
                monitor.advance_to(image)
                if is_saving:
                    checkpoint.state = self._copy_finite_to_host(state, steps_done)
                    self.store.save(checkpoint, self.export_model(checkpoint), is_permanent)
                    saved_at = time.monotonic()
                if is_saving or monitor.is_status_due():
                    preview = make_image_grid([np.asarray(self._render_preview(state))])
                    monitor.write_status(image, history, preview)
                    if is_saving:
                        monitor.log_preview(preview, image)
                if is_stopping:
                    logger.info("Saved at step %d. The same command resumes from here.", steps_done)
                    return

    def _train_to_end(self, checkpoint: Checkpoint) -> None:
        trainer, label, first_step = self.trainer, str(self.paths.model), checkpoint.step
        state = to_device(checkpoint.state)
        seconds = self.runner.estimate_seconds(state, first_step)
        kimg = (trainer.step_count - first_step) * trainer.batch_size / 1000
        logger.info("%s: expected duration %s for %g kimg", label, timedelta(seconds=round(seconds)), kimg)
        images = (step * trainer.batch_size for step in (first_step, trainer.step_count))
        with closing(TrainingMonitor(label, self.store.directory, *images)) as monitor:
            self._run_steps(checkpoint, state, monitor)

    def _finish_run(self, checkpoint: Checkpoint) -> Snapshot:
        """Score the final state, and write the history."""
        state = to_device(checkpoint.state)
        last = self._take_snapshot(state, self.count_kimg(checkpoint, checkpoint.step))
        if _select_better(checkpoint.best, last) is last:  # a later extension of the run must know of it
            checkpoint.best = last
            self.store.save(checkpoint, self.export_model(checkpoint))
        history = copy.deepcopy(checkpoint.history)
        if last.score is not None:
            history.add_scalars({"score": last.score})
        if history.sums:
            history.end_row(last.kimg)
        with write_file_atomically(self.paths.history / "history.csv") as temp_path:
            history.write_csv(temp_path)
        previews = [*checkpoint.previews, np.asarray(self._render_preview(state))]
        save_png(self.paths.history / "progress.png", make_image_grid(previews))
        return last

    def train_model(self) -> None:
        """Write the last weights to `paths.model`, and the best to `best/`. Early stopping keeps only the best."""
        require_unused_path(self.paths.model)  # now, not after hours of training
        devices = f"{framework.count} × " * (framework.count > 1) + framework.device
        logger.info("%s: training on %s (%s, %s)", self.paths.model, devices, framework.name, self.precision)
        with self.store.lock(self.identity):
            checkpoint = self._load_checkpoint()
            if checkpoint.step < self.trainer.step_count:
                self._train_to_end(checkpoint)
            last = self._finish_run(checkpoint)
        best = checkpoint.best if self.trainer.compute_score else None
        with create_directory_atomically(self.paths.model) as directory:
            self.export_model(checkpoint, best if self.trainer.patience else last).save(directory)
            if best and not self.trainer.patience:
                self.export_model(checkpoint, best).save(directory / "best")
