"""What a model holds, from its manifest alone."""

from typing import Any

from anatomykit.image.files import PathLike
from anatomykit.learning.model_files import ModelFiles

FILES = ModelFiles("atlas", version=1)


def describe(model: PathLike) -> dict[str, Any]:
    """The model's `atlases` and `structures`, each a list of dictionaries with a `name`."""
    manifest = FILES.manifest(model)
    with FILES.checking(model):
        return {"atlases": manifest["atlases"], "structures": manifest["structures"]}
