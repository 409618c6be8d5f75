"""What a lesion map shows that is no lesion: the disc, the tips of lashes, and glints."""

from pipelines.imaging.arrays import Mask
from pipelines.imaging.regions import at_least, grow, touching
from pipelines.model.structures import COTTON_WOOL_SPOT, HARD_EXUDATE, HEMORRHAGE, MICROANEURYSM
from pipelines.photograph.maps import Maps
from pipelines.uwf.place.placing import Placed
from pipelines.uwf.place.scale import PIXEL_MM

OUTLINE = 0.3  # A lesion reaches as far as this in its map.
DISC_MARGIN_PX = 3
LARGEST_TIP_MM2, LARGEST_SPECK_MM2 = 0.5, 0.05
BESIDE_MM = 1.5


def where_gradable(maps: Maps, placed: Placed) -> Maps:
    """Clears the disc, whose vessels pass for haemorrhages, and small things that reach in from outside the field."""
    view = placed.view
    outside, on_disc = ~view.from_source(placed.field), grow(view.from_source(placed.disc), DISC_MARGIN_PX)
    for lesion_map in maps.values():
        crossing = touching(lesion_map >= OUTLINE, outside)
        lesion_map[on_disc | outside | (crossing & ~at_least(LARGEST_TIP_MM2 / PIXEL_MM**2, crossing))] = 0
    return maps


def without_glints(maps: Maps, pole: Mask) -> Maps:
    """Dust, floaters and lashes glint all over. Outside the pole, a bright lesion needs a red one beside it."""
    likely = pole | grow((maps[HEMORRHAGE] >= 0.5) | (maps[MICROANEURYSM] >= 0.5), BESIDE_MM / PIXEL_MM)
    plaques = at_least(LARGEST_SPECK_MM2 / PIXEL_MM**2, maps[HARD_EXUDATE] >= OUTLINE)
    seeds = {HARD_EXUDATE: likely | plaques, COTTON_WOOL_SPOT: likely}
    for lesion, seed in seeds.items():
        maps[lesion] *= touching(maps[lesion] >= OUTLINE, seed)
    return maps
