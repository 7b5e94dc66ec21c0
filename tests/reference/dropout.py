"""Which values dropout keeps. A seed gives the same mask on every machine."""

import math

import numpy as np


def _split_mix(state, value):
    state = (state + (value + 1) * 0x9E3779B97F4A7C15) % 2**64
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def kept(shape, rate, seed, step, salt, first_sample=0):
    """A boolean for each value of a batch. `salt` tells one layer from another."""
    layer_key = _split_mix(_split_mix(seed, step), salt)
    keys = [_split_mix(layer_key, first_sample + sample) for sample in range(shape[0])]
    high, low = np.array([divmod(key, 2**32) for key in keys], np.uint32).T[..., None]
    bits = (np.arange(math.prod(shape[1:]), dtype=np.uint32) + low) * 0x9E3779B1
    bits = ((bits ^ bits >> 16) + high) * 0x85EBCA6B
    bits = (bits ^ bits >> 13) * 0xC2B2AE35
    return ((bits ^ bits >> 16) >= int(rate * 2**32)).reshape(shape)
