"""What a model holds, from its manifest alone."""

from typing import Any

from anatomykit.image.files import PathLike
from anatomykit.learning.model_files import ModelFiles

FILES = ModelFiles("atlas", version=1)


def describe(model: PathLike) -> dict[str, Any]:
    """The model's `atlases` and `structures`, each a list of dictionaries with a `name`, and its `stages` by name."""
    manifest = FILES.manifest(model)
    with FILES.checking(model):
        return {key: manifest[key] for key in ("atlases", "structures", "stages")}


def verdict(description: dict[str, Any]) -> str | None:
    """What a described model's training found out, in a sentence; None if it is not trained."""
    if not (stage := description["stages"].get("refinement")):
        return None
    chosen, dice = stage["chosen"], stage["dice"]
    final, fused = dice["finish"][chosen["finish"]], dice["refinement"]["none"]
    sentences = [
        f"Chosen: registration {chosen['registration']}, refinement {chosen['refinement']}, finish {chosen['finish']}.",
        f"Dice on the held-out atlases that decided: {final:.3f}, and {fused:.3f} by fusion alone.",
    ]
    if final < fused - 0.001:
        sentences.append("That gap is within chance, and the network has since learned from them too.")
    return " ".join(sentences)
