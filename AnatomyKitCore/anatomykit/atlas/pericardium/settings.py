"""The choices that a user has when measuring fat."""

LOWER_HU, UPPER_HU = -190.0, -30.0
HIGHEST_UPPER_HU = 0.0
METHODS = {
    "network": "Fused distances, then a small network along the normals and a graph cut, repeated",
    "forest": "Fused distances, then a random forest in their local frame and a graph cut",
    "distances": "The atlases' fused signed distances alone",
}
