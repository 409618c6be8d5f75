"""Small copies of the real data sets."""

import csv

from pipelines.lab.data.datasets import read_index


def keep_one_of_each(data, name, columns, out):
    """The first image for each value of the columns."""
    (folder := out / name).mkdir(parents=True)
    for part in (data / name).glob("*/"):
        (folder / part.name).symlink_to(part)
    rows = list({tuple(map(s.row.get, columns)): s.row for s in reversed(read_index(data / name))}.values())
    with open(folder / "index.csv", "w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
