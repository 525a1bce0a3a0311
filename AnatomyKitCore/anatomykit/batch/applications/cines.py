"""Ultrasound cines."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from anatomykit import echo
from anatomykit.batch.applications.base import DICOM, Application, Settings, Summary, doubt_of
from anatomykit.batch.settings import Setting, choice, file, flag, number
from anatomykit.echo import summary as text
from anatomykit.image import Image, Segmentation
from anatomykit.image.cine import PIXEL_MM, Cine
from anatomykit.image.cine_files import VIDEO_SUFFIXES, read_cine
from anatomykit.image.picture import PICTURE_SUFFIXES

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

    from anatomykit.echo.result import CineResult

SHARED = DICOM | {"pixel_size": Setting(number(*PIXEL_MM)), "anchors": Setting(file)}
WIDEST_DOUBT = 0.2  # the network's expected shortfall in Dice at which no confidence is left


class Cines(NamedTuple):
    main: Cine
    two_chamber: Cine | None


class Echo(Application):
    model_kind, package = "lv", "echo"
    modality, suffixes = "US", (*VIDEO_SUFFIXES, *PICTURE_SUFFIXES)

    def load(self, model: str | None) -> Any:
        from anatomykit.echo.learned.model import load_network

        return load_network(model)

    def read(self, files: Sequence[str], settings: Settings) -> Cines:
        return Cines(read_cine(files[0]), read_cine(settings["two_chamber"]) if "two_chamber" in settings else None)

    def image(self, scan: Cines) -> Image:
        return scan.main.image

    def shown(self, scan: Cines) -> Image:
        """Without the banner, which a saved scene would keep."""
        from anatomykit.echo.sector import find_sector

        return replace(scan.main, frames=scan.main.frames * find_sector(scan.main)).image

    def thumbnail(self, scan: Cines, result: CineResult) -> Picture:
        from anatomykit.batch.thumbnails import outlined, side_by_side
        from anatomykit.echo.sector import without_writing

        beats = result.summary["beats"]
        frames = [beats[0]["end_diastole_frame"], beats[0]["end_systole_frame"]] if beats else [0]
        pictures, color = result.evidence.pictures, result.STRUCTURE.color
        return side_by_side([outlined(without_writing(pictures[n]), [(result.outlines[n], color)]) for n in frames])

    def doubt(self, result: CineResult) -> float:
        """By how blurred the network's border of the cavity is, in the frame where it is most so."""
        shortfall = 0.0
        for cavity in result.evidence.cavity:
            inside = cavity[cavity > 127]
            shortfall = max(shortfall, 1 - 2 * inside.sum() / max(cavity.sum() + 255 * inside.size, 1))
        return doubt_of(max(0.0, 1 - shortfall / WIDEST_DOUBT), result.summary["warnings"])


def _with_corrections(result: CineResult, labels: Segmentation) -> echo.Constraints:
    drawn = labels.mask(1) if 1 in labels.places else labels.flattened().array != 0
    masks = enumerate(drawn.reshape(-1, *result.evidence.frame_shape))
    return replace(result.constraints, corrections={n: m for n, m in masks if not np.array_equal(m, result.mask(n))})


class LeftVentricle(Echo):
    name = "lv"
    settings: ClassVar[Mapping[str, Setting]] = SHARED | {
        "two_chamber": Setting(file),
        "cannula": Setting(flag, False),
        "method": Setting(choice(echo.LV_METHODS), next(iter(echo.LV_METHODS))),
    }

    def analyse(self, scan: Cines, model: Any, settings: Settings, device: str | None) -> echo.LVResult:
        return echo.segment_lv(scan.main, **{**settings, "two_chamber": scan.two_chamber}, model=model, device=device)

    def correct(
        self, scan: Cines, labels: Segmentation, before: Summary, settings: Settings, analyse: Callable[[], Any]
    ) -> echo.LVResult:
        own, used = analyse(), before["settings"]
        result = echo.solve_lv(own.evidence, _with_corrections(own, labels), used["method"], used["cannula"])
        return echo.biplane(result, own.two_chamber) if own.two_chamber else result

    def columns(self, summary: Summary) -> dict[str, Any]:
        volumes = ("end_diastolic_volume_ml", "end_systolic_volume_ml", "end_diastolic_diameter_mm", "volume_method")
        keys = ("ejection_fraction_percent", "ejection_fraction_sd_percent", *volumes, "view")
        still = summary["frames"][0]["volume_ml"] if len(summary["frames"]) == 1 else None
        return {key: summary[key] for key in keys} | {"beats": len(summary["beats"]), "single_frame_volume_ml": still}

    def gist(self, summary: Summary) -> list[str]:
        return text.lv_lines(dict(summary))


class Septum(Echo):
    name = "septum"
    settings: ClassVar[Mapping[str, Setting]] = SHARED | {
        "septum_side": Setting(choice(("left", "right"))),
        "method": Setting(choice(echo.SEPTUM_METHODS), next(iter(echo.SEPTUM_METHODS))),
    }

    def analyse(self, scan: Cines, model: Any, settings: Settings, device: str | None) -> echo.SeptumResult:
        return echo.measure_septum(scan.main, **settings, model=model, device=device)

    def correct(
        self, scan: Cines, labels: Segmentation, before: Summary, settings: Settings, analyse: Callable[[], Any]
    ) -> echo.SeptumResult:
        own = analyse()
        return echo.solve_septum(own.evidence, _with_corrections(own, labels), before["settings"]["method"])

    def columns(self, summary: Summary) -> dict[str, Any]:
        keys = ("septum_measure", "bulge_mm", "lv_diameter_mm")
        columns = {f"{phase}_{key}": summary[phase][key] for phase in text.PHASES for key in keys}
        return columns | {"anchor_sensitivity": summary["cycle"]["anchor_sensitivity"], "beats": len(summary["beats"])}

    def gist(self, summary: Summary) -> list[str]:
        return text.septum_lines(dict(summary))[:-2]
