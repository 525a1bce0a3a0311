"""Registration: keypoints, robust affine fits, splines and dense refinement."""

METHODS = {
    "dense": "Keypoints, then a discrete search and a continuous refinement",
    "features": "Keypoints, a robust affine and a thin-plate spline",
    "affine": "Keypoints and a robust affine",
    "intensity": "SimpleITK's mutual-information affine and demons",
}
