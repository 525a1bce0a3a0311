"""What each method gives and costs on each real set, beside the same network trained on the images alone.

Costs are CPU seconds on one thread, from the scan in memory to its labels. Registrations are shared between the rows
that use them, and counted in each.
"""

import functools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from measuring import built_model, machine, print_header, print_row, scored_cases, set_parser

from anatomykit import atlas
from anatomykit.atlas import training
from anatomykit.atlas.ballots import collect
from anatomykit.atlas.confidence import LOST_BELOW
from anatomykit.atlas.evidence import to_segmentation
from anatomykit.atlas.fusion.shares import Shares
from anatomykit.atlas.learned import correcting
from anatomykit.atlas.learned.patches import Example, Patches
from anatomykit.atlas.learned.refiner import Refiner
from anatomykit.atlas.propagation import align
from anatomykit.atlas.refining import decide, plan_for
from anatomykit.atlas.trust import judge
from anatomykit.image.pieces import holes, stray_pieces
from anatomykit.image.volume import Volume, points_of
from anatomykit.learning.loop import Schedule

CPU = torch.device("cpu")
PLAIN = atlas.Settings(registration="dense", refinement="none", finish="none")
ALONE = "The network alone"
ROWS = {
    "**The defaults**": atlas.Settings(),
    "Plain: dense, patch": PLAIN,
    **{
        f"{kind.capitalize()} `{name}`": replace(PLAIN, **{kind: name})
        for kind, methods in atlas.CHOICES.items()
        for name in methods
        if name not in ("auto", "both", getattr(PLAIN, kind))
    },
    "The theses: features, majority, forest, cut": atlas.Settings("majority", "features", None, "forest", "cut"),
}


class Blind(Patches):
    def batch(self, random, among):
        batch = super().batch(random, among)
        batch.scan[:, 1] = batch.vote[:] = 0
        return batch


def network_alone(model, file):
    """The corrector, with the same patches and budget, and nothing that the atlases' registration gives."""
    examples = []
    for index, member in enumerate(model.atlases):
        scan, truth = member.scan(CPU), member.classes_at(points_of(member.grid, CPU), model.classes)
        scan = Volume(scan.data.repeat(2, 1, 1, 1), scan.grid)
        examples.append(Example(index, scan, Shares.certain(truth), truth, member.affine))
    voxel = training.typical_voxel(examples)
    network, decay = training.untrained_network(model, voxel)
    if not file.exists():
        schedule = Schedule(atlas.DEFAULT_STEPS, training.FIRST_RATE, decay)
        patches = Blind(model, examples, voxel.spacing, network.multiple)
        correcting.fit(network, patches, range(len(examples)), schedule, None)
        torch.save(network.state_dict(), file)
    network.load_state_dict(torch.load(file))
    return Refiner(model.classes, voxel, network.eval(), None)


def unaided(refiner, scan, affine):
    """It is spared the search for the structures: `scan` is the region that registration found."""
    grid = refiner.own_grid(scan.grid, affine)
    image, blank = scan.on(grid).data, Shares.certain(torch.zeros(grid.shape, dtype=torch.int16))
    blank.shares.zero_()
    found = correcting.corrected(refiner.network, torch.cat([image, torch.zeros_like(image)]), blank)
    return Shares(*(Volume(part, grid).nearest_at(points_of(scan.grid, CPU)) for part in (found.classes, found.shares)))


def faults(found, truth):
    """Mean Dice, and the numbers of stray pieces, holes and lost structures."""
    rows = []
    for label in truth.places:
        mask, both = np.zeros((1, 1, 1), bool), 0
        if label in found.places:
            mask = found.mask(label, box := found.places[label][1])
            both = (mask & truth.mask(label, box)).sum()
        dice = 2 * both / (mask.sum() + truth.mask(label, truth.places[label][1]).sum())
        rows.append((dice / len(truth.places), stray_pieces(mask)[1], holes(mask)[1], dice < LOST_BELOW))
    return np.sum(rows, axis=0)


def try_all(model, alone, image, truth):
    evidence = atlas.analyse(image, model, replace(PLAIN, fusion="majority", atlas_count=1))

    @functools.lru_cache(2)
    def registered(name):
        start = time.process_time()
        alignment = align(image.upright(), model, atlas.Settings(registration=name), CPU)
        alignment = replace(alignment, atlases=judge(alignment, model)[0])
        return alignment, collect(image.upright(), model, alignment, CPU), time.process_time() - start

    plans = {name: plan_for(model, settings) for name, settings in ROWS.items()} | {ALONE: plan_for(model, PLAIN)}
    for name, plan in sorted(plans.items(), key=lambda item: item[1].settings.registration):
        alignment, ballots, before = registered(plan.settings.registration)
        start, scan = time.process_time(), Volume(ballots.target[None], ballots.grid)
        shares = unaided(alone, scan, alignment.affine) if name == ALONE else decide(ballots, alignment, model, plan)[0]
        found = to_segmentation(replace(evidence, scan=scan), shares)
        seconds = time.process_time() - start + before * (name != ALONE)
        yield name, (*faults(found, truth), seconds)


def main():
    options, scratch = set_parser(__doc__).parse_args(), tempfile.TemporaryDirectory()
    options.models = options.models or Path(scratch.name)
    torch.set_num_threads(1)
    table = {name: [] for name in (*ROWS, ALONE)}
    for name in options.sets:
        model = atlas.load_model(built_model(options.data, name, options.models))
        alone = network_alone(model, options.models / f"{name}-alone.pt")
        cases = [dict(try_all(model, alone, *case.read())) for case in scored_cases(options.data, name)]
        for row, cells in table.items():
            dice, strays, cavities, lost, seconds = np.sum([case[row] for case in cases], axis=0)
            cells.append(
                f"{dice / len(cases):.3f}, {seconds / len(cases):.1f} s, {strays:.0f}/{cavities:.0f}/{lost:.0f}"
            )
    print(machine())
    print_header("Method", *(f"`{name}`" for name in options.sets))
    for row, cells in table.items():
        print_row(row, *cells)


if __name__ == "__main__":
    main()
