"""AnatomyKit: label ten scans, and segment the eleventh in seconds on a laptop."""

from anatomykit.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__"]
