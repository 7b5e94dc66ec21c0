"""The largest images and files that are read. Each limit lies above real use."""

MOST_PIXELS = 160_000_000
MOST_FILE_BYTES = 2**31
MOST_MASK_VALUES = 256


def check_size(height: int, width: int) -> None:
    """Refuse a size from a header or an argument, before any memory is spent on it."""
    if not 0 < height * width <= MOST_PIXELS:
        raise ValueError(
            f"{height:,}×{width:,} is not within the limit of 1 to {MOST_PIXELS:,} pixels. "
            "Cut a larger image into tiles"
        )
