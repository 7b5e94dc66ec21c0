"""From the bytes of one file to pixels or mask values."""
