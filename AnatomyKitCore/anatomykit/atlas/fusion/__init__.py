"""Ways to fuse the registered atlases' labels, by their names in `Settings.fusion`."""

from anatomykit.atlas.fusion import weighted
from anatomykit.atlas.fusion.patch import patch_fusion
from anatomykit.atlas.fusion.staple import staple

METHODS = {
    "patch": patch_fusion,
    "local": weighted.locally_weighted,
    "global": weighted.globally_weighted,
    "majority": weighted.majority,
    "selection": weighted.selection,
    "best": weighted.best,
    "staple": staple,
}
