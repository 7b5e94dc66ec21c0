"""Run the code of docs/how-a-cnn-works.md, and draw that page's pictures from its results."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from pyconv.explain import Patch, Window
from pyconv.support.validation import format_shape

DOCS = Path(__file__).parents[1] / "docs"
WIDTH, MARGIN = 840, 12
RED, BLUE, INK, FAINT = (200, 40, 40), (30, 100, 190), (30, 30, 30), (205, 205, 205)
FONT = ImageFont.load_default(15)

Array = NDArray[Any]


def signed(values: Array, limit: float) -> Array:
    """Colours for a matrix: red at `limit`, white at zero and blue at minus `limit`."""
    strength = np.clip(values / limit, -1, 1)[..., None]
    return np.asarray(255 - np.abs(strength) * (255 - np.where(strength > 0, RED, BLUE)))


class Sheet:
    """A white picture that takes arrays and words."""

    def __init__(self, height: int) -> None:
        self.image = Image.new("RGB", (WIDTH, height), "white")
        self.pen = ImageDraw.Draw(self.image)

    def text(self, x: float, y: float, words: str, anchor: str = "lm", ink: Any = INK) -> None:
        """Writes at a point. The built-in font has no multiplication sign."""
        self.pen.text((x, y), words.replace("×", "x"), ink, FONT, anchor)

    def pixels(self, x: int, y: int, colours: Array, width: int) -> None:
        """Draws grey levels or colours from 0 to 255 in a frame. Enlarged pixels stay square."""
        tile = Image.fromarray(colours.squeeze().astype(np.uint8))
        height = width * tile.height // tile.width
        how = Image.Resampling.NEAREST if width > tile.width else Image.Resampling.LANCZOS
        self.image.paste(tile.resize((width, height), how), (x, y))
        self.pen.rectangle((x - 1, y - 1, x + width, y + height), outline=FAINT)

    def numbers(self, x: int, y: int, values: Array, cell: int, form: str) -> None:
        """Draws a small matrix with each value written in its cell."""
        self.pixels(x, y, signed(values, 2 * np.abs(values).max()), cell * values.shape[1])
        for (row, column), value in np.ndenumerate(values):
            centre = x + (column + 0.5) * cell, y + (row + 0.5) * cell
            self.text(*centre, format(value, form), "mm")


def draw_edges(grey: Array, edges: list[Array], upright: Array) -> Sheet:
    """A photo beside its two edge maps, each with its kernel in a corner."""
    sheet = Sheet(220)
    panels = {
        "The photo": grey,
        "Upright edges": signed(edges[0], 110),
        "Level edges": signed(edges[1], 110),
    }
    for index, (title, colours) in enumerate(panels.items()):
        sheet.text(MARGIN + 276 * index, 16, title)
        sheet.pixels(MARGIN + 276 * index, 32, colours, 264)
    for index, kernel in enumerate((upright, upright.T), 1):
        sheet.numbers(MARGIN + 276 * index, 32, kernel, 22, "d")
    return sheet


def draw_loss(history: dict[str, list[float]]) -> Sheet:
    """The two loss curves."""
    sheet, left, right, top, bottom = Sheet(280), 60, WIDTH - 100, 36, 230
    most = np.ceil(10 * max(history["loss"] + history["val_loss"])) / 10
    xs = np.linspace(left, right, len(history["loss"]))
    for level in np.arange(0, most + 0.05, 0.1):
        y = bottom - (bottom - top) * level / most
        sheet.pen.line((left, y, right, y), FAINT)
        sheet.text(left - 10, y, f"{level:.1f}", "rm")
    for epoch, x in enumerate(xs, 1):
        sheet.text(x, bottom + 16, str(epoch), "mm")
    for key, name, ink in ("loss", "training", BLUE), ("val_loss", "held out", RED):
        ys = bottom - (bottom - top) * np.array(history[key]) / most
        sheet.pen.line(list(zip(xs, ys, strict=True)), ink, 3, "curve")
        sheet.text(right + 10, ys[-1], name, ink=ink)
    sheet.text(MARGIN, 14, "Loss")
    sheet.text((left + right) / 2, bottom + 38, "Epoch", "mm")
    return sheet


def draw_maps(maps: dict[str, Array]) -> Sheet:
    """A row of maps for each layer, and a bar for each digit."""
    sheet, left, y = Sheet(500), 104, MARGIN
    for name in "input", "conv1", "pool1", "conv2", "pool2":
        values = maps[name]
        pitch = (WIDTH - left) // max(8, values.shape[2])
        sheet.text(MARGIN, y + pitch / 2 - 12, name)
        sheet.text(MARGIN, y + pitch / 2 + 6, format_shape(values.shape))
        for index, channel in enumerate(np.moveaxis(values, 2, 0)):
            colours = channel if name == "input" else signed(channel, channel.max() or 1)
            sheet.pixels(left + index * pitch, y, colours, pitch - 6)
        y += pitch + 8
    sheet.text(MARGIN, y + 30, "answer")
    for digit, probability in enumerate(maps["answer"]):
        x = left + 73 * digit
        sheet.pen.rectangle((x, y + 44 - 44 * probability, x + 64, y + 44), RED)
        sheet.text(x + 32, y + 60, f"{digit}: {probability:.0%}", "mm")
    return sheet


def draw_window(image: Array, w: Window) -> Sheet:
    """Where a window lies, and its arithmetic."""
    sheet, zoom = Sheet(250), 6
    sheet.text(MARGIN, 16, "The image")
    sheet.pixels(MARGIN, 32, image, zoom * len(image))
    corners = np.array([w.columns[0], w.rows[0], w.columns[-1] + 1, w.rows[-1] + 1])
    sheet.pen.rectangle((zoom * corners + [MARGIN, 32] * 2).tolist(), outline=RED, width=2)
    parts = {"Its patch, from 0 to 1": w.patch, "The kernel": w.kernel, "The products": w.products}
    for index, (title, values) in enumerate(parts.items(), 1):
        x = MARGIN + 216 * index
        sheet.text(x, 16, title)
        sheet.numbers(x, 32, values[..., 0], 56, "z.2f")
        sheet.text(x - 24, 116, ("", "×", "=")[index - 1], "mm")
    words = f"The products add up to {w.products.sum():.2f}. With the bias of {w.bias:.2f} that is"
    sheet.text(WIDTH - MARGIN, 226, f"{words} {w.total:.2f}, and ReLU gives {w.result:.2f}.", "rm")
    return sheet


def draw_patches(favourites: list[list[Patch]]) -> Sheet:
    """A column of patches for each filter."""
    sheet = Sheet(240)
    for column, patches in enumerate(favourites):
        sheet.text(MARGIN + 51 * column + 24, 16, str(column), "mm")
        for row, patch in enumerate(patches):
            sheet.pixels(MARGIN + 51 * column, 30 + 51 * row, patch.pixels, 48)
    return sheet


def main() -> None:
    """Writes docs/images/cnn-*.png."""
    page: dict[str, Any] = {}
    text = (DOCS / "how-a-cnn-works.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), page)
    sheets = {
        "edges": draw_edges(page["grey"], page["edges"], page["upright"]),
        "loss": draw_loss(page["history"].history),
        "maps": draw_maps(page["maps"]),
        "window": draw_window(page["image"], page["w"]),
        "patches": draw_patches(page["favourites"]),
    }
    for name, sheet in sheets.items():
        sheet.image.save(DOCS / "images" / f"cnn-{name}.png", optimize=True)


if __name__ == "__main__":
    main()
