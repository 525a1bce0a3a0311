"""CT and MR series, and the DICOM segmentations and structure sets drawn on them. pydicom loads on first use."""

from typing import TYPE_CHECKING

from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.image.dicom.series import Series, list_series

__all__ = ["Series", "list_series"]
__getattr__ = lazy_names(__name__, {"series": __all__})
