"""Picks each convolution's algorithm from its shapes, by a model of its cost in cycles.

The model counts a core that starts two vector multiply-adds a cycle. Its factors are a
least-squares fit to the times of some hundreds of random layers. Nothing is timed at run
time, so the same model always takes the same path.
"""

from typing import NamedTuple

from .options import Options
from .shapes import Geometry, ceil_div, round_up

_TILES_BY_TAPS = {3: (2, 4, 6), 5: (2, 4), 7: (2, 4)}
_TRANSFORM_CYCLES = {4: 65, 6: 155, 8: 325, 10: 610}  # for a vector of a tile, by its side
_MAX_PHASES = 4
CACHED_WEIGHTS = 1 << 17  # more floats than this are read from beyond the L2 cache in every pass
_FAR_WEIGHTS = 1 << 20  # and more than this from main memory
_CACHED_FLOATS = 150_000  # what the L2 cache holds of a Winograd layer, beside its images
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
    paired: bool = False  # two pixels of a pool's window share each vector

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
    paired = work.forward and work.pooled and 2 * g.out_c <= lanes and g.stride_w < run_taps(g)
    share = (1 + g.stride_w / g.kernel_w) / 2 if paired else 1
    per_pixel = (
        work.forward * out_vectors * (share * g.patch / 2 + 1.2)
        + work.kernel_gradient * out_vectors * g.patch / (4 if work.pooled else 2)
        + work.input_gradient
        * (patch_vectors * (g.out_c * 0.45 + 3) + out_vectors * 5 * work.pooled)
    )
    copies = (
        work.forward + work.kernel_gradient * (1.4 if work.pooled else 1) + 2 * work.input_gradient
    )
    cycles = batch * (pixels * per_pixel + 10 * copies * g.input.size / lanes)
    weights = g.patch * out_vectors * lanes
    cycles += _weight_cycles(weights, min(256, batch * pixels), batch * pixels, work, lanes)
    return Algorithm(0, 0, cycles, pixels, weights, paired=paired)


def winograd(g: Geometry, batch: int, work: Work, lanes: int, tile: int, taps: int) -> Algorithm:
    """Winograd's algorithm. Each phase of a stride counts as further input channels."""
    side, phases = tile + taps - 1, g.stride_h * g.stride_w
    places, depth = side * side, phases * g.in_c
    tiles = ceil_div(g.out_h, tile) * ceil_div(g.out_w, tile)
    in_vectors, out_vectors = phases * ceil_div(g.in_c, lanes), ceil_div(g.out_c, lanes)
    weights = places * depth * out_vectors * lanes
    held = places * lanes * ((in_vectors if work.forward else out_vectors) + 2)  # for each tile
    least = 48 if weights > _FAR_WEIGHTS else 32 if work.kernel_gradient else 24
    block = min(96, max(least, round_up(_BLOCK_FLOATS // held, 12)))
    at_once = min(block, batch * tiles)

    in_use = held * at_once + weights * (work.forward or work.input_gradient)
    in_use += work.kernel_gradient * (
        places * min(2 * lanes, g.in_c) * 2 * lanes + g.patch * g.out_c
    )
    spilled = max(0.0, 1 - _CACHED_FLOATS / in_use)
    inputs = in_vectors * (work.forward + work.kernel_gradient + 1.2 * work.input_gradient)
    # With very few channels, storing the sums takes longer than making them.
    products = (work.forward + work.kernel_gradient) * out_vectors * max(depth, 6)
    products += work.input_gradient * in_vectors * max(g.out_c, 6)
    live_places = (side - (ceil_div(g.kernel_h, g.stride_h) < taps)) * (
        side - (ceil_div(g.kernel_w, g.stride_w) < taps)
    )
    per_tile = (
        (0.45 + 0.12 * spilled) * live_places * products
        + _TRANSFORM_CYCLES[side] * (inputs + out_vectors * (1 + tile / side) / 2)
        + spilled * places * (inputs + out_vectors) * lanes / 3
    )
    cycles = batch * tiles * per_tile + _weight_cycles(weights, at_once, batch * tiles, work, lanes)
    blocks = max(min(4, batch), batch * tiles / block)
    cycles += work.kernel_gradient * 3 * blocks * depth * out_vectors * places
    return Algorithm(tile, taps, cycles, tiles, weights, block)


def _weight_cycles(weights: int, at_once: int, items: int, work: Work, lanes: int) -> float:
    """For packing the weights, and for waiting on them where few products hide their reading."""
    if not (work.forward or work.input_gradient):
        return 0
    reading = 0.6 if weights > _FAR_WEIGHTS else 0.15 if weights > CACHED_WEIGHTS / 2 else 0.06
    waiting = max(0.0, reading - at_once / lanes / 4)
    return weights * (waiting * items / at_once + 1.2 * work.packs)


def choose(g: Geometry, batch: int, work: Work, options: Options) -> Algorithm:
    """The cheapest algorithm, or the forced one."""
    lanes = options.lanes
    candidates = {"direct": direct(g, batch, work, lanes)}
    needed = max(ceil_div(g.kernel_h, g.stride_h), ceil_div(g.kernel_w, g.stride_w))
    taps = min((taps for taps in _TILES_BY_TAPS if taps >= needed), default=0)
    strides_fit = g.stride_h <= g.kernel_h and g.stride_w <= g.kernel_w
    strides_fit = strides_fit and g.stride_h * g.stride_w <= _MAX_PHASES
    if taps and needed > 1 and strides_fit and g.dilation_h == g.dilation_w == 1:
        for tile in _TILES_BY_TAPS[taps]:
            candidates[f"winograd{tile}"] = winograd(g, batch, work, lanes, tile, taps)
    if options.algorithm:
        return candidates.get(options.algorithm, candidates["direct"])
    return min(candidates.values(), key=lambda algorithm: algorithm.cycles)
