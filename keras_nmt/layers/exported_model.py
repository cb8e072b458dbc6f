"""The model class of `.h5` and `.keras` exports."""

from typing import Any

import keras

from keras_nmt.compat.keras_internals import override_functional_loader, patch_optimizer_build
from keras_nmt.layers.utils import register_serializable

EXPORT_NAME = "keras_nmt"


@register_serializable
class ExportedTranslationModel(keras.Model):
    """A functional model whose optimizer state is restored from an `.h5` file, unlike that of a plain one."""

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        if self.optimizer is not None:
            patch_optimizer_build(self)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        """For `.keras` files: Keras's default does nothing in a class that overrides `compile`."""
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)


class _FunctionalMigration(keras.Model):
    """Loads the exports of 0.1.0 and 0.2.0, whose class is `Functional`, as `ExportedTranslationModel`.

    A functional model with any name but `EXPORT_NAME` loads as a plain Keras model.
    """

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: dict[str, Any] | None = None) -> keras.Model:
        model_class = ExportedTranslationModel if config.get("name") == EXPORT_NAME else keras.Model
        return model_class.from_config(config, custom_objects)


# An `.h5` file stores the model's class name without the package prefix of its registered name.
keras.saving.get_custom_objects()[ExportedTranslationModel.__name__] = ExportedTranslationModel
override_functional_loader(_FunctionalMigration)
