"""Finds pairs of images that show one picture, in time that grows with their number.

Images are compared as grey thumbnails of mean 0 and length 1, so size, brightness and contrast do
not count. Unrelated photos are then about 1.4 apart, and a JPEG is 0.03 from its source.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.fingerprint import content_keys
from ..support.arrays import blocks

Floats = NDArray[np.float32]
Places = NDArray[np.int64]
Part = tuple[NDArray[Any], Places]  # images, and the rows of them to look at

_SIDE, _MIN_PIXELS, _MAX_SAMPLED_SIDE = 16, 64, 512
_MAX_SERIAL_PRODUCT = 1 << 18  # multiplications
_BLOCK = 1024  # thumbnails at a time, which stay in cache
# Distinct digits or X-rays are closer than a photo and its edited copy. So how far an image's
# copies may lie follows from its room: the distance to the nearest twentieth of the other pictures.
_REFERENCES, _NEAREST_SHARE = 128, 0.05
_MIN_REACH, _MAX_REACH, _REACH_PER_SQUARED_ROOM = 0.05, 0.3, 0.21
_FRAME_REACH_PER_ROOM = 0.5
_MIN_DRIFT = 1.15  # two steps against one; a random walk has 1.41, and unordered images under 1
_MIN_DRIFTING = 0.4
_BITS, _KEY_STEP, _WINDOW = 128, 16, 3


class Pairs(NamedTuple):
    """Two places for each pair of images, and how far apart the two are."""

    first: Places
    second: Places
    distance: Floats


_latest: dict[bytes, Pairs] = {}  # a loop of short fits asks about the same images each time


def near_copies(parts: Sequence[Part], keys: NDArray[np.uint64]) -> Pairs:
    """Enough pairs to connect each picture's versions. Places count through all the parts.

    A distance is a share of the most that copies of those images may have.
    `keys` has a distinct number for each image, and picks those that stand for the whole set.
    """
    thumbnails = np.concatenate([_thumbnails(*part) for part in parts])
    digest = hashlib.sha256(np.stack([keys, content_keys(thumbnails)]).tobytes()).digest()
    if (pairs := _latest.get(digest)) is None:
        _latest.clear()
        pairs = _latest[digest] = _search(thumbnails, keys)
    return pairs


def _search(thumbnails: NDArray[np.int8], keys: NDArray[np.uint64]) -> Pairs:
    places = np.flatnonzero(thumbnails.any(axis=1))
    if len(places) < 2:
        return Pairs(places[:0], places[:0], np.zeros(0, np.float32))
    thumbnails = thumbnails[places]
    references = np.argsort(keys[places])[:_REFERENCES]
    room = _room(thumbnails, references)
    reach = _REACH_PER_SQUARED_ROOM * room**2 * _fullness(thumbnails)
    reach = reach.clip(_MIN_REACH, _MAX_REACH)
    found = [_frames(thumbnails, _FRAME_REACH_PER_ROOM * room)]
    for views in thumbnails, _upright(thumbnails):
        pairs = _candidates(views, references, reach)
        found.append(_within(Pairs(*pairs, _distances(views, *pairs)), reach))
    first, second, distance = map(np.concatenate, zip(*found, strict=True))
    return Pairs(places[first], places[second], distance)


def _area_weights(size: int) -> Floats:
    """How much of each of `size` pixels lies in each cell of a thumbnail's side."""
    edges, pixels = np.linspace(0, size, _SIDE + 1)[:, None], np.arange(size)
    overlap = np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)
    return np.asarray(overlap.clip(0) * _SIDE / size, np.float32)


def _thumbnails(images: NDArray[Any], rows: Places) -> NDArray[np.int8]:
    """A row for each image. It is all zeros if the image shows nothing to compare."""
    result = np.zeros((len(rows), _SIDE**2), np.int8)
    if images.ndim != 4 or images.shape[1] * images.shape[2] < _MIN_PIXELS or not images.size:
        return result
    down_step, across_step = (-(-side // _MAX_SAMPLED_SIDE) for side in images.shape[1:3])
    images = images[:, ::down_step, ::across_step]
    _, height, width, channels = images.shape
    # The weights of a viewer's conversion to grey, so that a grey copy matches.
    grey = [[0.299], [0.587], [0.114]] if channels == 3 else np.full((channels, 1), 1 / channels)
    down, across = _area_weights(height), np.kron(_area_weights(width).T, grey).astype(np.float32)
    with np.errstate(all="ignore"):
        for start, block in blocks(images, rows):
            lines = block.reshape(-1, width * channels).astype(np.float32, copy=False)
            narrow = _product(lines, across).reshape(len(block), height, _SIDE)
            cells = (down @ narrow).reshape(len(block), -1)
            mean = cells.mean(axis=1, keepdims=True)
            cells -= mean
            peak = np.abs(cells).max(axis=1, keepdims=True)
            cells *= 127 / peak
            cells[~(peak > 1e-5 * np.abs(mean))[:, 0]] = 0  # flat but for rounding, or not finite
            result[start : start + len(block)] = np.rint(cells, out=cells)
    return result


def _unit(thumbnails: NDArray[np.int8]) -> Floats:
    vectors = thumbnails.astype(np.float32)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors


def _slices(count: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK) for start in range(0, count, _BLOCK))


def _product(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, in pieces too small for BLAS's threads, which would spin against ours."""
    step = max(1, _MAX_SERIAL_PRODUCT // matrix.size)
    whole = len(rows) // step * step
    pieces = rows[:whole].reshape(-1, step, len(matrix)) @ matrix
    return np.concatenate([pieces.reshape(whole, matrix.shape[1]), rows[whole:] @ matrix])


def _room(thumbnails: NDArray[np.int8], references: Places) -> Floats:
    """How far each image is from the nearest of the references, apart from any copies of it."""
    others = np.ascontiguousarray(_unit(thumbnails[references]).T)
    room = np.empty(len(thumbnails), np.float32)
    for part in _slices(len(thumbnails)):
        squares = np.sort(2 - 2 * _product(_unit(thumbnails[part]), others), axis=1)
        close = np.count_nonzero(squares < _MAX_REACH**2, axis=1)
        rank = np.minimum(close + int(_NEAREST_SHARE * len(references)), len(references) - 1)
        room[part] = np.sqrt(squares[np.arange(len(rank)), rank].clip(1e-6))
    return room


def _fullness(thumbnails: NDArray[np.int8]) -> Floats:
    """Under 1 for a few strokes on a plain ground, which agree with others' by chance."""
    marked = np.empty(len(thumbnails), np.float32)
    for part in _slices(len(thumbnails)):
        cells = thumbnails[part].astype(np.int16)
        marked[part] = (np.abs(cells - cells[:, :1]) > 20).sum(axis=1, dtype=np.int16)
    return np.sqrt(2 * marked / _SIDE**2).clip(0.5, 1)


def _frames(thumbnails: NDArray[np.int8], reach: Floats) -> Pairs:
    """Images that are near the next, if such images drift as a film's frames do."""
    places = np.arange(len(thumbnails) - 1)
    steps = _distances(thumbnails, places, places + 1)
    near = _within(Pairs(places, places + 1, steps), reach)
    middles = near.second[:-1][np.diff(near.first) == 1]
    longer = np.maximum(steps[middles - 1], steps[middles])
    drifting = _distances(thumbnails, middles - 1, middles + 1) > _MIN_DRIFT * longer
    moving = longer > _MIN_REACH  # a camera at rest shows only noise
    is_film = drifting[moving].sum() > _MIN_DRIFTING * moving.sum()
    return near if is_film else Pairs(places[:0], places[:0], steps[:0])


def _upright(thumbnails: NDArray[np.int8]) -> NDArray[np.int8]:
    """Each one mirrored and turned by where its light lies, so that its eight forms agree."""
    ramp = np.tile(np.arange(_SIDE, dtype=np.float32) - (_SIDE - 1) / 2, (_SIDE, 1))
    ramps = np.stack([ramp.T.ravel(), ramp.ravel()], axis=1)
    squares = thumbnails.reshape(-1, _SIDE, _SIDE).copy()
    for part in _slices(len(squares)):
        down, across = _product(thumbnails[part].astype(np.float32), ramps).T
        block, turned = squares[part], np.abs(down) < np.abs(across)
        block[down < 0] = block[down < 0, ::-1]
        block[across < 0] = block[across < 0][:, :, ::-1]
        block[turned] = block[turned].transpose(0, 2, 1)
    return squares.reshape(thumbnails.shape)


def _signatures(
    thumbnails: NDArray[np.int8], references: Places
) -> tuple[NDArray[np.uint8], Floats]:
    """Which side of each of some planes each image is on, and its distance from where they meet."""
    planes = (np.random.PCG64(0).random_raw((_SIDE**2 // 4, _BITS)) / 2**63 - 1).astype(np.float32)
    centre = _unit(thumbnails[references]).mean(axis=0)
    bits = np.empty((len(thumbnails), _BITS // 8), np.uint8)
    radius = np.empty(len(thumbnails), np.float32)
    for part in _slices(len(thumbnails)):
        vectors = _unit(thumbnails[part])
        vectors -= centre
        lines = vectors.reshape(-1, 2, _SIDE)
        halved = (lines[:, 0] + lines[:, 1]).reshape(len(vectors), -1)
        bits[part] = np.packbits(_product(halved[:, ::2] + halved[:, 1::2], planes) > 0, axis=1)
        radius[part] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return bits, radius


def _candidates(
    thumbnails: NDArray[np.int8], references: Places, reach: Floats
) -> tuple[Places, Places]:
    """Pairs with like signatures, among each image's next few in several orders of them."""
    count = len(thumbnails)
    bits, radius = _signatures(thumbnails, references)
    expected = _BITS / np.pi * reach / np.maximum(radius, reach)  # bits that differ at full reach
    allowed = (expected + 2 * np.sqrt(expected)).astype(np.uint8)
    codes = []
    for shift in range(0, _BITS, _KEY_STEP):
        words = np.roll(bits, shift // 8, axis=1).view("<u8")
        # With its place in the low bits each key is distinct, so any sort gives one order.
        low = np.uint64((1 << count.bit_length()) - 1)
        ranked = np.sort(words[:, 0] & ~low | np.arange(count, dtype=np.uint64))
        order = (ranked & low).astype(np.int64)
        front, back, most = words[order, 0], words[order, 1], allowed[order]
        for gap in range(1, _WINDOW + 1):
            differing = np.bitwise_count(front[gap:] ^ front[:-gap])
            differing += np.bitwise_count(back[gap:] ^ back[:-gap])
            near = np.flatnonzero(differing <= np.minimum(most[gap:], most[:-gap]))
            one, other = order[near], order[near + gap]
            codes.append(np.minimum(one, other) * count + np.maximum(one, other))
    pairs = np.sort(np.concatenate(codes))
    return np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], count)


def _distances(thumbnails: NDArray[np.int8], first: Places, second: Places) -> Floats:
    distance = np.empty(len(first), np.float32)
    for part in _slices(len(first)):
        one, other = (thumbnails[side[part]].astype(np.float32) for side in (first, second))
        lengths = np.einsum("ij,ij->i", one, one) * np.einsum("ij,ij->i", other, other)
        cosine = np.einsum("ij,ij->i", one, other) / np.sqrt(lengths)
        distance[part] = np.sqrt((2 - 2 * cosine).clip(0))
    return distance


def _within(pairs: Pairs, reach: Floats) -> Pairs:
    """Those pairs that are within the reach of both their images."""
    shares = pairs.distance / np.minimum(reach[pairs.first], reach[pairs.second])
    near = shares <= 1
    return Pairs(pairs.first[near], pairs.second[near], shares[near].astype(np.float32))
