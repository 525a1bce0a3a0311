"""From labelled files to the cases that training draws from, real and rendered."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from anatomykit import progress
from anatomykit.image import Image, read_image
from anatomykit.image.intensity import Window
from anatomykit.spine.training.cases import HOUNSFIELD, Case, case_of, upright_labels
from anatomykit.spine.training.layouts import Source
from anatomykit.spine.training.rendering import render_body
from anatomykit.spine.training.transplant import counterparts, transplant

BODY_RENDERINGS = 2
TRANSPLANTS = 2
NECK_TRANSPLANTS = 3
SHARED_LEVELS = 4


def prepare(sources: Sequence[Source], scratch: Path, seed: int) -> tuple[list[Case], list[dict[str, np.ndarray]]]:
    """The cases, and each source's centres. Voxels are kept in `scratch`, so a large set need not fit in memory."""
    random = np.random.default_rng(seed)
    hosts: list[Case] = []
    shapes: list[Case] = []
    centres = {}
    for source in progress.track(sources, "Reading", 0, 0.4):
        for case in _cases(source, random):
            centres[source] = dict(zip(case.names, case.centres))
            (hosts if case.scan else shapes).append(_spilled(case, scratch / str(len(hosts) + len(shapes))))
    cases, hosts = hosts, [host for host in hosts if host.sharp]
    for shape in progress.track(shapes, "Rendering", 0.4, 1):
        for host in _hosts_for(shape, hosts, random):
            cases.append(_spilled(transplant(shape, host, random), scratch / str(len(cases) + len(shapes))))
    return cases, list(centres.values())


def _cases(source: Source, random: np.random.Generator) -> Iterator[Case]:
    segmentation = source.read_labels()
    labels = upright_labels(segmentation)
    if not (case := case_of(labels, segmentation.structures)):
        return
    if source.image:
        scan = read_image(source.image)
        HOUNSFIELD.check_modality(Window.of(scan), scan.source, "the spine model")
        yield case.showing(scan)
    elif any("aorta" in structure.name for structure in segmentation.structures):
        for _ in range(BODY_RENDERINGS):
            yield case.showing(render_body(labels, segmentation.structures, random), rendered=True)
    else:
        yield case


def _hosts_for(shape: Case, hosts: Sequence[Case], random: np.random.Generator) -> list[Case]:
    """Some for the trunk and some for the neck, which few scans show. Those that share most levels are likeliest."""
    chosen = []
    for regions, count in (("TL", TRANSPLANTS), ("C", NECK_TRANSPLANTS)):
        shared = np.array([sum(name[0] in regions for name in counterparts(shape, host)) for host in hosts], float)
        shared[shared < SHARED_LEVELS] = 0
        if shared.any():
            chosen += [hosts[index] for index in random.choice(len(hosts), count, p=shared / shared.sum())]
    return chosen


def _spilled(case: Case, stem: Path) -> Case:
    def on_disk(image: Image, field: str) -> Image:
        path = stem.with_suffix(f".{field}.npy")
        np.save(path, np.ascontiguousarray(image.array))
        return replace(image, array=np.load(path, mmap_mode="r"))

    scan, coarse = case.scan and on_disk(case.scan, "scan"), case.coarse and on_disk(case.coarse, "coarse")
    return replace(case, labels=on_disk(case.labels, "labels"), scan=scan, coarse=coarse)
