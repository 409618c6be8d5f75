"""How large an image and its file may be. All is checked before a pixel is decoded."""

SIDE_PX = (64, 10_000)
MOST_B_SCANS = 1024
MOST_PIXELS = 2**30
MOST_HEADER_BYTES = 256 * 10**6  # Some devices keep a whole cube in private sequences.
MOST_HEADER_READS = 400_000  # A value takes about two, so 1,024 fully described B-scans need a third of this.
MOST_FRAME_GROUP_BYTES = 16 * 10**6
MOST_INFLATED_HEADER_BYTES = 20 * 10**6
MOST_INFLATED_BYTES = 320 * 10**6  # This holds the largest 8-bit photograph.
SLACK_BYTES = 4 * 10**6  # A compressed frame may hold a colour profile or a thumbnail.


class Unreadable(Exception):
    """The file is damaged, or past a limit. The message says how."""


def require_size(frames: int, rows: int, columns: int) -> None:
    if min(rows, columns) < SIDE_PX[0] or max(rows, columns) > SIDE_PX[1]:
        raise Unreadable(f"The image is {columns} x {rows} pixels; a side must have {SIDE_PX[0]} to {SIDE_PX[1]:,}.")
    if frames > MOST_B_SCANS or frames * rows * columns > MOST_PIXELS:
        raise Unreadable(
            f"The volume has {frames:,} B-scans of {columns} x {rows} pixels; the limit is {MOST_B_SCANS:,} B-scans "
            f"and {MOST_PIXELS:,} pixels."
        )


def require_fitting(stored_bytes: int, stated_bytes: int) -> None:
    """Compression can make noise larger, but not twice as large."""
    if stored_bytes > 2 * stated_bytes + SLACK_BYTES:
        raise Unreadable(
            f"The file holds {stored_bytes:,} bytes of pixels, but its header describes {stated_bytes:,}. "
            "Export it again."
        )
