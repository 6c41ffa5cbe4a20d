"""Inference with a two-domain model, from the source domain to the target."""

from ganline.models.translation.inference import GeneratorStylizer


class TwoDomainStylizer(GeneratorStylizer):
    def get_training_size(self) -> int:
        return self.model.card["data"]["source"]["size"]

    def get_auto_scale(self, height: int, width: int) -> float:
        """A class pair is learned from aligned images, such as faces, so its inputs get the training size."""
        if self.model.card["settings"].get("source_class"):
            return self.get_training_size() / min(height, width)
        return super().get_auto_scale(height, width)
