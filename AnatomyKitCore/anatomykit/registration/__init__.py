"""Registration: keypoints, robust affine fits, splines and dense refinement."""
