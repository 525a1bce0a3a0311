"""What `atlas build` learns from rehearsals, and the refinement of fused labels with it."""
