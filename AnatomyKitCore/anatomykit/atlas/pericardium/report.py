"""The page that `measure` writes, and the lines that the command prints."""

from typing import Any

from anatomykit.atlas.pericardium.sac import FAT, SAC
from anatomykit.image import Image, Segmentation
from anatomykit.results.overlay import three_planes
from anatomykit.results.report import picture_uri, render

DISPLAY_HU = (-220.0, 200.0)  # narrow enough to show the sac in the fat


def fat_report(image: Image, segmentation: Segmentation, summary: dict[str, Any]) -> str:
    """The sac is drawn without the fat, so that its line can be checked against the scan."""
    outlined = Segmentation(segmentation.layers[:1], segmentation.grid, (SAC,))
    pictures = {
        structure.name: {
            plane: picture_uri(picture) for plane, picture in three_planes(image, DISPLAY_HU, shown, structure).items()
        }
        for structure, shown in ((SAC, outlined), (FAT, segmentation))
        if structure.label in shown.places
    }
    return render(__package__, "fat.html", pictures=pictures, **summary)


def summary_lines(summary: dict[str, Any]) -> list[str]:
    lower, upper = summary["fat_range_hu"]
    mean, part = summary["fat_mean_hu"], " in view" * summary["truncated"]
    return [
        f"Epicardial fat{part}: {summary['fat_volume_ml']:.1f} ml, from {lower:g} to {upper:g} HU",
        f"Mean attenuation: {'-' if mean is None else f'{mean:.1f} HU'}",
        f"Pericardium{part}: {summary['sac_volume_ml']:.0f} ml",
    ]
