"""The largest images and files that are read. Each limit lies above real use."""

MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 2**31
MAX_MASK_VALUES = 256


def check_size(height: int, width: int) -> None:
    """Refuse a size from a header or an argument, before any memory is spent on it."""
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(
            f"{height:,}×{width:,} is not within the limit of 1 to {MAX_PIXELS:,} pixels. "
            "Cut a larger image into tiles"
        )
