"""A lesion network's maps, and what no photograph is assessed for."""

from pipelines.imaging.arrays import Array
from pipelines.model.structures import Structure

NOT_ASSESSED = ("new vessels", "IRMA", "venous beading", "tears", "detachment")

Maps = dict[Structure, Array]
