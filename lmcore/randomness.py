"""Random numbers that are a pure function of the seed, a purpose string and indices.

There is no RNG state to save. A resumed run therefore samples the same values as an uninterrupted one, and the values
for a sentence do not depend on its batch or MPI rank.
"""

import zlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Keys = NDArray[np.uint64]


def create_rng(seed: int, purpose: str, *indices: int) -> np.random.Generator:
    """Create the generator for `purpose` at `indices`, such as an epoch or a step.

    `purpose` is hashed into the seed, so changing its text changes results.
    """
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), *indices])


def hash_keys(keys: ArrayLike, values: ArrayLike) -> Keys:
    """Hash `keys` with the integers `values` into new keys, elementwise with broadcasting (SplitMix64's finaliser)."""
    with np.errstate(over="ignore"):
        increment = (np.asarray(values).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashed = np.asarray(keys).astype(np.uint64) * np.uint64(0xD1342543DE82EF95) + increment
        hashed = (hashed ^ (hashed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        hashed = (hashed ^ (hashed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray(hashed ^ (hashed >> np.uint64(31)))


def derive_seed_key(seed: int) -> np.uint64:
    """Derive from `seed` the 64-bit root key for `hash_keys`."""
    return create_rng(seed, "keys").integers(2**64, dtype=np.uint64)


def map_to_uniform(keys: Keys) -> NDArray[np.float64]:
    """Map each key to a number in [0, 1). It has 32 significant bits, so adding a count to it never rounds up."""
    return (keys >> np.uint64(32)) / 2.0**32
