"""Picks each convolution's algorithm from its shapes, by a model of its cost in cycles.

The model counts a core that starts two vector multiply-adds a cycle. Nothing is timed at run
time, so the same model always takes the same path.
"""

from typing import NamedTuple

from .options import Options
from .shapes import Geometry, ceil_div, round_up

_TILES_BY_TAPS = {3: (2, 4, 6), 5: (2, 4), 7: (2,)}
_TRANSFORM_CYCLES = {4: 40, 6: 120, 8: 280}  # for a vector of one input tile, by the tile's side
_MOST_PHASES = 4
CACHED_WEIGHTS = 1 << 17  # more floats than this are read from beyond the L2 cache in every pass
_STREAMING_CYCLES = 0.25  # for each such float
_BLOCK_FLOATS = 1 << 16  # transformed tiles that are in use together


class Work(NamedTuple):
    """The products that one task computes."""

    forward: bool = False
    input_gradient: bool = False
    kernel_gradient: bool = False
    pooled: bool = False
    packs: bool = False  # the kernel changes, and is packed again, at every step


class Algorithm(NamedTuple):
    """Winograd's F(tile, taps) or, with a tile of 0, the direct product."""

    tile: int
    taps: int
    cycles: float
    items: int  # tiles or pixels in each image
    weights: int  # floats of packed kernel
    block: int = 0  # tiles at a time

    @property
    def name(self) -> str:
        """As the profile shows it."""
        return f"Winograd F({self.tile}, {self.taps})" if self.tile else "direct"


def run_taps(g: Geometry) -> int:
    """How many taps of a kernel row lie side by side in the input."""
    return g.kernel_w if g.dilation_w == 1 else 1


def direct(g: Geometry, batch: int, work: Work, lanes: int) -> Algorithm:
    """The direct product, which runs any convolution."""
    pixels, out_vectors = g.out_h * g.out_w, ceil_div(g.out_c, lanes)
    runs = g.kernel_h * g.kernel_w // run_taps(g)
    patch_vectors = runs * ceil_div(run_taps(g) * g.in_c, lanes)
    per_pixel = (
        work.forward * out_vectors * (g.patch / 2 + 2)
        + work.kernel_gradient * out_vectors * (g.patch / (5 if work.pooled else 2) + 1)
        + work.input_gradient * (patch_vectors * (g.out_c / 2 + 3) + out_vectors * 4 * work.pooled)
    )
    weights = g.patch * out_vectors * lanes
    cycles = 1.08 * batch * pixels * per_pixel + _weight_cycles(weights, batch * pixels / 256, work)
    return Algorithm(0, 0, cycles, pixels, weights)


def winograd(g: Geometry, batch: int, work: Work, lanes: int, tile: int, taps: int) -> Algorithm:
    """Winograd's algorithm. Each phase of a stride counts as further input channels."""
    side, phases = tile + taps - 1, g.stride_h * g.stride_w
    places, transform = side * side, _TRANSFORM_CYCLES[side]
    tiles = ceil_div(g.out_h, tile) * ceil_div(g.out_w, tile)
    in_vectors, out_vectors = phases * ceil_div(g.in_c, lanes), ceil_div(g.out_c, lanes)
    depth = phases * g.in_c
    weights = places * depth * out_vectors * lanes
    held = places * lanes * ((in_vectors if work.forward else out_vectors) + 2)
    least = 48 if weights > 8 * CACHED_WEIGHTS else 32 if work.kernel_gradient else 24
    block = min(96, max(least, round_up(_BLOCK_FLOATS // held, 12)))
    blocks = batch * tiles / block
    per_tile = (
        out_vectors * transform * (0.4 + 0.5 * tile / side)
        + work.forward * (in_vectors * transform + places * out_vectors * (depth / 2 + 1.5))
        + work.kernel_gradient * (in_vectors * transform + places * out_vectors * depth / 2)
        + work.input_gradient * in_vectors * (1.4 * transform + places * (g.out_c / 2 + 1.5))
    )
    cycles = 1.08 * batch * tiles * per_tile + _weight_cycles(weights, blocks, work)
    cycles += work.kernel_gradient * max(1, blocks) * depth * out_vectors * (transform + places)
    return Algorithm(tile, taps, cycles, tiles, weights, block)


def _weight_cycles(weights: int, passes: float, work: Work) -> float:
    if not (work.forward or work.input_gradient):
        return 0
    streamed = max(1, passes / 2) * _STREAMING_CYCLES if weights > CACHED_WEIGHTS else 0
    return weights * (streamed + 0.5 * work.packs)


def choose(g: Geometry, batch: int, work: Work, options: Options) -> Algorithm:
    """The cheapest algorithm, or the forced one."""
    lanes = options.lanes
    candidates = {"direct": direct(g, batch, work, lanes)}
    needed = max(ceil_div(g.kernel_h, g.stride_h), ceil_div(g.kernel_w, g.stride_w))
    taps = min((taps for taps in _TILES_BY_TAPS if taps >= needed), default=0)
    strides_fit = g.stride_h <= g.kernel_h and g.stride_w <= g.kernel_w
    strides_fit = strides_fit and g.stride_h * g.stride_w <= _MOST_PHASES
    if taps and needed > 1 and strides_fit and g.dilation_h == g.dilation_w == 1:
        for tile in _TILES_BY_TAPS[taps]:
            candidates[f"winograd{tile}"] = winograd(g, batch, work, lanes, tile, taps)
    if options.algorithm:
        return candidates.get(options.algorithm, candidates["direct"])
    return min(candidates.values(), key=lambda algorithm: algorithm.cycles)
