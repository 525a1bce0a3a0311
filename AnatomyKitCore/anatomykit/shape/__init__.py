"""Statistical shape models of corresponding landmarks, in any dimension."""

from anatomykit.shape.completion import complete_chains
from anatomykit.shape.point_model import PointModel, ShapeFit
from anatomykit.shape.procrustes import Similarity, align_shapes
from anatomykit.shape.search import active_shape_search

__all__ = ["PointModel", "ShapeFit", "Similarity", "active_shape_search", "align_shapes", "complete_chains"]
