"""What AnatomyKit's modules share. `worker` runs outside Slicer; everything else runs inside it."""
