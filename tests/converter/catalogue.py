"""Every recipe, by name."""

from tests.converter import keras_models, tf_functions
from tests.converter.recipe import Recipe

RECIPES = {
    name: value
    for module in (keras_models, tf_functions)
    for name, value in vars(module).items()
    if isinstance(value, Recipe)
}
