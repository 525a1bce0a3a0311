"""The parts of the MultiAtlasSeg module. `tasks` runs in the worker, and the rest in Slicer."""
