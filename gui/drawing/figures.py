"""A widget as the bytes of a PNG or an SVG file, and pictures as those of a GIF."""

import io
from collections.abc import Callable, Sequence

from PyQt6.QtCore import QBuffer, QIODevice, QPoint
from PyQt6.QtGui import QColor, QImage, QPaintDevice, QPainter
from PyQt6.QtSvg import QSvgGenerator
from PyQt6.QtWidgets import QWidget

from . import theme
from .pictures import pixels_of

_SHARPNESS = 2  # pixels of a PNG to one of the screen: enough for print
_TRIP_MS = 9000  # for one pass of a GIF, within these bounds on a frame:
_FRAME_MS = (70, 1200)
_REST_MS = 2000


def picture(widget: QWidget) -> QImage:
    """The widget as it stands, sharper than on the screen."""
    image = QImage(widget.size() * _SHARPNESS, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_SHARPNESS)
    _paint(widget, image)
    return image


def png(image: QImage) -> bytes:
    """Any thread may call this."""
    buffer = QBuffer()
    buffer.open(QIODevice.OpenModeFlag.WriteOnly)
    image.save(buffer, "PNG")
    return buffer.data().data()


def svg(widget: QWidget, title: str) -> bytes:
    """The widget with its text as text and its lines as lines."""
    buffer, generator = QBuffer(), QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setSize(widget.size())
    generator.setViewBox(widget.rect())
    generator.setResolution(widget.logicalDpiX())
    generator.setTitle(title)
    generator.setDescription("Drawn by pyconv")
    _paint(widget, generator)
    return buffer.data().data()


def gif(frames: Sequence[QImage], progress: Callable[[int, int], object]) -> bytes:
    """A loop that rests on its last frame. Any thread may call this."""
    from PIL import Image

    def rgb(frame: QImage) -> Image.Image:
        return Image.fromarray(pixels_of(frame)).convert("RGB")

    # One palette for all, so that what stands still neither flickers nor is stored twice.
    samples = [rgb(frames[place]) for place in (len(frames) // 3, len(frames) // 2, -1)]
    width, height = samples[0].size
    sheet = Image.new("RGB", (width, height * len(samples)))
    for place, sample in enumerate(samples):
        sheet.paste(sample, (0, place * height))
    palette, indexed = sheet.quantize(255, Image.Quantize.MAXCOVERAGE), []
    for done, frame in enumerate(frames):
        progress(done, len(frames))
        indexed.append(rgb(frame).quantize(palette=palette, dither=Image.Dither.NONE))
    each = min(max(_TRIP_MS // len(frames), _FRAME_MS[0]), _FRAME_MS[1])
    durations = [each] * (len(frames) - 1) + [_REST_MS]
    stream = io.BytesIO()
    indexed[0].save(
        stream, "GIF", save_all=True, append_images=indexed[1:], duration=durations, loop=0
    )
    return stream.getvalue()


def _paint(widget: QWidget, device: QPaintDevice) -> None:
    with QPainter(device) as painter:
        painter.fillRect(widget.rect(), QColor(theme.of(widget).panel))
        widget.render(painter, QPoint(), flags=QWidget.RenderFlag.DrawChildren)
