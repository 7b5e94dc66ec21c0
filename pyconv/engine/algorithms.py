"""Picks each convolution's algorithm from its shapes, by a model of its cost in cycles.

Nothing is timed at run time, so the same model always takes the same path.
`python -m benchmarks cost-model` fits the factors to the times of random layers, and says how
often the model picks a slower algorithm.
"""

from typing import NamedTuple

from .options import Options
from .shapes import Geometry, ceil_div, round_up

_TILES_BY_TAPS = {3: (2, 4, 6), 5: (2, 4), 7: (2, 4)}
_MAX_PHASES = 4

# Sizes for an L2 cache of 1 MiB. They also shape the work, so they are chosen and not fitted.
CACHED_WEIGHTS = 1 << 17  # more floats than this are read from beyond the L2 cache in every pass
_FAR_WEIGHTS = 1 << 20  # and more than this from main memory
_BLOCK_FLOATS = 1 << 16  # transformed tiles that are in use together
_DIRECT_BLOCK = 256  # pixels that share one reading of the weights


class CostFactors(NamedTuple):
    """The cost model's factors, in cycles for one vector unless a comment gives another unit."""

    multiply_add: float  # defines the cycle, so it is not fitted

    # The direct product
    store: float  # of the forward pass's output
    sparse_multiply_add: float  # of a pooled kernel gradient, which visits only the winners
    input_gradient_multiply_add: float
    scatter: float  # adding a patch's gradient to the input's
    unpool: float  # spreading a pooled gradient to the winners
    copy: float  # one pass over the input
    sparse_copies: float  # passes over the input, for a pooled kernel gradient
    input_gradient_copies: float  # passes over the input, for its gradient

    # Winograd's algorithm
    winograd_multiply_add: float
    min_depth: float  # channels; with fewer, storing the sums takes longer than making them
    transform_4: float  # of a whole tile with that side
    transform_6: float
    transform_8: float
    transform_10: float
    input_gradient_transforms: float  # the input gradient's transform, in input transforms
    accumulate: float  # adding a block's share to the kernel's gradient
    cached_floats: float  # floats of a layer that the L2 cache holds, beside its images
    spilled_multiply_add: float  # the extra for operands that do not fit there
    spill_rate: float  # floats a cycle, for transformed tiles that do not fit there

    # The weights, in cycles for one float
    read_near: float  # from the L2 cache
    read_middle: float  # where they take over half of CACHED_WEIGHTS
    read_far: float  # from main memory
    overlap: float  # the reading that is hidden by a vector's worth of pixels or tiles
    pack: float


# Fitted on one core of an AMD EPYC (Zen 5, AVX-512, 1 MiB L2), which starts two vector
# multiply-adds a cycle. Every processor uses them.
COST_FACTORS = CostFactors(
    multiply_add=0.5,
    store=1.2,
    sparse_multiply_add=0.25,
    input_gradient_multiply_add=0.45,
    scatter=3,
    unpool=5,
    copy=10,
    sparse_copies=1.4,
    input_gradient_copies=2,
    winograd_multiply_add=0.45,
    min_depth=6,
    transform_4=65,
    transform_6=155,
    transform_8=325,
    transform_10=610,
    input_gradient_transforms=1.2,
    accumulate=3,
    cached_floats=150_000,
    spilled_multiply_add=0.12,
    spill_rate=3,
    read_near=0.06,
    read_middle=0.15,
    read_far=0.6,
    overlap=0.25,
    pack=1.2,
)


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
    return g.kernel_w if g.dilation_w == g.groups == 1 else 1


def direct(
    g: Geometry, batch: int, work: Work, lanes: int, cost: CostFactors = COST_FACTORS
) -> Algorithm:
    """The direct product, which runs any convolution."""
    inputs, outputs = g.one_group.in_c, g.one_group.out_c
    pixels, out_vectors = g.out_h * g.out_w, g.groups * ceil_div(outputs, lanes)
    runs = g.kernel_h * g.kernel_w // run_taps(g)
    patch_vectors = g.groups * runs * ceil_div(run_taps(g) * inputs, lanes)
    paired = work.forward and work.pooled and 2 * g.out_c <= lanes and g.stride_w < run_taps(g)
    share = (1 + g.stride_w / g.kernel_w) / 2 if paired else 1
    gradient_product = cost.sparse_multiply_add if work.pooled else cost.multiply_add
    per_patch_vector = outputs * cost.input_gradient_multiply_add + cost.scatter
    per_pixel = (
        work.forward * out_vectors * (share * g.patch * cost.multiply_add + cost.store)
        + work.kernel_gradient * out_vectors * g.patch * gradient_product
        + work.input_gradient
        * (patch_vectors * per_patch_vector + out_vectors * cost.unpool * work.pooled)
    )
    copies = (
        work.forward
        + work.kernel_gradient * (cost.sparse_copies if work.pooled else 1)
        + cost.input_gradient_copies * work.input_gradient
    )
    cycles = batch * (pixels * per_pixel + cost.copy * copies * g.input.size / lanes)
    weights = g.patch * out_vectors * lanes
    at_once = min(_DIRECT_BLOCK, batch * pixels)
    cycles += _weight_cycles(weights, at_once, batch * pixels, work, lanes, cost)
    return Algorithm(0, 0, cycles, pixels, weights, paired=paired)


def winograd(
    g: Geometry, batch: int, work: Work, lanes: int, tile: int, taps: int, cost: CostFactors
) -> Algorithm:
    """Winograd's algorithm. Each phase of a stride counts as further input channels."""
    groups, g = g.groups, g.one_group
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
    spilled = max(0.0, 1 - cost.cached_floats / in_use)
    inputs = in_vectors * (
        work.forward + work.kernel_gradient + cost.input_gradient_transforms * work.input_gradient
    )
    products = (work.forward + work.kernel_gradient) * out_vectors * max(depth, cost.min_depth)
    products += work.input_gradient * in_vectors * max(g.out_c, cost.min_depth)
    live_places = (side - (ceil_div(g.kernel_h, g.stride_h) < taps)) * (
        side - (ceil_div(g.kernel_w, g.stride_w) < taps)
    )
    transforms = {
        4: cost.transform_4,
        6: cost.transform_6,
        8: cost.transform_8,
        10: cost.transform_10,
    }
    per_tile = (
        (cost.winograd_multiply_add + cost.spilled_multiply_add * spilled) * live_places * products
        + transforms[side] * (inputs + out_vectors * (1 + tile / side) / 2)
        + spilled * places * (inputs + out_vectors) * lanes / cost.spill_rate
    )
    cycles = batch * tiles * per_tile
    cycles += _weight_cycles(weights, at_once, batch * tiles, work, lanes, cost)
    blocks = max(min(4, batch), batch * tiles / block)
    cycles += work.kernel_gradient * cost.accumulate * blocks * depth * out_vectors * places
    return Algorithm(tile, taps, groups * cycles, tiles, groups * weights, block)


def _weight_cycles(
    weights: int, at_once: int, items: int, work: Work, lanes: int, cost: CostFactors
) -> float:
    """For packing the weights, and for waiting on them where few products hide their reading."""
    if not (work.forward or work.input_gradient):
        return 0
    if weights > _FAR_WEIGHTS:
        reading = cost.read_far
    else:
        reading = cost.read_middle if weights > CACHED_WEIGHTS / 2 else cost.read_near
    waiting = max(0.0, reading - at_once / lanes * cost.overlap)
    return weights * (waiting * items / at_once + cost.pack * work.packs)


def candidates(
    g: Geometry, batch: int, work: Work, lanes: int, cost: CostFactors = COST_FACTORS
) -> dict[str, Algorithm]:
    """The algorithms that can run a convolution, by the names that `forced` takes."""
    found = {"direct": direct(g, batch, work, lanes, cost)}
    needed = max(ceil_div(g.kernel_h, g.stride_h), ceil_div(g.kernel_w, g.stride_w))
    taps = min((taps for taps in _TILES_BY_TAPS if taps >= needed), default=0)
    strides_fit = g.stride_h <= g.kernel_h and g.stride_w <= g.kernel_w
    # The phases of a narrow group are single cache lines far apart, which the model does not price.
    narrow = g.groups > 1 and g.one_group.in_c < 2 * lanes
    strides_fit = strides_fit and g.stride_h * g.stride_w <= (1 if narrow else _MAX_PHASES)
    if taps and needed > 1 and strides_fit and g.dilation_h == g.dilation_w == 1:
        for tile in _TILES_BY_TAPS[taps]:
            found[f"winograd{tile}"] = winograd(g, batch, work, lanes, tile, taps, cost)
    return found


def choose(g: Geometry, batch: int, work: Work, options: Options) -> Algorithm:
    """The cheapest algorithm, or the forced one."""
    found = candidates(g, batch, work, options.lanes)
    if options.algorithm:
        return found.get(options.algorithm, found["direct"])
    return min(found.values(), key=lambda algorithm: algorithm.cycles)


def merged_groups(g: Geometry, batch: int, work: Work, options: Options) -> int:
    """How many groups are best run as one, with zeros between them.

    That takes no more products while they share a vector, and it fills the vector for all else.
    """
    narrow = min(g.in_c, g.out_c) // g.groups
    counts = [n for n in range(1, max(1, 3 * options.lanes // narrow) + 1) if g.groups % n == 0]
    if len(counts) == 1:
        return 1
    return min(
        counts, key=lambda n: choose(g._replace(groups=g.groups // n), batch, work, options).cycles
    )
