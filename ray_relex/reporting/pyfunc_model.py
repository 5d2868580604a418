"""The script that MLflow stores with a logged model, and runs to load it."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import ray_relex


class RelexModel(PythonModel):
    _skip_type_hint_validation = True  # Extractor checks the rows, which have more than one spelling.

    def load_context(self, context: Any) -> None:
        self._folder = context.artifacts["model"]
        self._extractor: Any = None

    # MLflow would turn a hint on the input into a schema, and refuse the other spellings of a record.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        # MLflow also loads the model while logging it, which should not cost a read of the weights.
        self._extractor = self._extractor or ray_relex.Extractor.load(self._folder)
        return pd.DataFrame(self._extractor.predict(model_input))


set_model(RelexModel())
