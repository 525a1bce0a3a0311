"""The parts of the KidneyLesion module."""
