from pydantic import Field

from ganline.config.errors import UserError
from ganline.config.fields import DatasetPath
from ganline.training.config import ModelConfig


class ToyConfig(ModelConfig):
    dataset: DatasetPath = Field(description="A dataset.")
    steps: int = Field(20, description="Number of steps.")

    def validate_inputs(self, inputs):
        if inputs["dataset"].channels != 3:
            raise UserError(f"{self.dataset} must be in colour.")

    def get_architecture(self, inputs):
        return {}

    def list_evaluation_weights(self, evaluate_config):
        return []
