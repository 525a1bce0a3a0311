"""AnatomyKit: label ten scans, and segment the eleventh in seconds on a laptop."""

import os
from typing import TYPE_CHECKING

from anatomykit.errors import InputError
from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.registration.pair import register
    from anatomykit.results.comparison import compare

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "compare", "register"]
__getattr__ = lazy_names(__name__, {"registration.pair": ["register"], "results.comparison": ["compare"]})

# Threads that spin while they wait make torch several times slower as soon as another program wants a core.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
