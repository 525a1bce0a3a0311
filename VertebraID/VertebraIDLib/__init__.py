"""The parts of the VertebraID module."""
