"""The colours that pages and figures share."""

from colorsys import hls_to_rgb

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
GOLDEN = 0.381966  # of a turn: each new hue falls in the widest gap


def hue(number: int) -> str:
    """As many colours as are needed, the first ones furthest apart."""
    parts = hls_to_rgb((0.57 + number * GOLDEN) % 1, 0.5, 0.7)
    return "#" + bytes(round(255 * part) for part in parts).hex()
