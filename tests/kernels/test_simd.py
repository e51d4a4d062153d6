"""Each operation of simd.h against its definition on scalars, in each build that can run here.

The header is compiled afresh, by `$CC` or `cc`, behind one C function for each line of simd.pxd.
"""

import ctypes
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cyboost._kernels.common.cpu import has_avx2

COMMON = Path(__file__).parents[2] / "cyboost/_kernels/common"
COMPILER = shlex.split(os.environ.get("CC", "cc"))
FLAGS = ["-O3", "-shared", "-fPIC", "-fno-math-errno", "-fno-trapping-math", f"-I{COMMON}"]
BUILDS = {"baseline": (4, [])} | ({"avx2": (8, ["-mavx2"])} if has_avx2() else {})
INT32_MIN, INT32_MAX = -(2**31), 2**31 - 1
N_DRAWS, TABLE = 100, 64

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which(COMPILER[0]), reason="needs cc"
)

SCALARS = {
    **{"float": "f4", "double": "f8", "int": "i4", "unsigned int": "u4", "Py_ssize_t": "i8"},
    **{"int8_t": "i1", "int32_t": "i4", "uint64_t": "u8", "void": "u1"},
}
VECTORS = {"floats": "f4", "doubles": "f8", "ints": "i4", "octets": "i1"}


def declarations():
    """Each name of simd.pxd, with its name in C, its result's type and its parameters' types."""
    pattern = r'^    (\w[\w ]*?) (\w+)(?: "(\w+)")?\(([^)]*)\)'
    for result, name, c_name, parameters in re.findall(
        pattern, (COMMON / "simd.pxd").read_text(), re.MULTILINE
    ):
        types = [" ".join(part.split()[:-1]) for part in parameters.split(",") if part.strip()]
        yield name, (c_name or name, result, types)


DECLARED = dict(declarations())


class Header:
    """simd.h as one build compiles it, called with arrays."""

    def __init__(self, folder, lanes, flags):
        lines = ['#include "simd.h"', "typedef int64_t Py_ssize_t;"]
        lines.append(f'_Static_assert(LANES == {lanes}, "");')
        for name, (c_name, result, types) in DECLARED.items():
            arguments = [
                f"at[{i}]" if kind.endswith("*") else f"({{ {kind} x; COPY(&x, at[{i}]); x; }})"
                for i, kind in enumerate(types)
            ]
            body = f"{c_name}({', '.join(arguments)});"
            if result != "void":
                body = f"{result} x = {body} COPY(out, &x);"
            lines.append(f"void call_{name}(void *out, void **at) {{ {body} }}")
        lines.append(
            "int count_signs(void *from) { return popcount(mask_to_bits(load_ints(from))); }"
        )
        source, library = folder / "calls.c", folder / "calls.so"
        source.write_text("\n".join(["#define COPY(to, from) memcpy(to, from, sizeof x)", *lines]))
        options = [
            "-O3",
            "-shared",
            "-fPIC",
            "-ffp-contract=off",
            "-fno-math-errno",
            "-fno-trapping-math",
        ]
        subprocess.run(
            [*COMPILER, *options, *flags, "-I", COMMON, source, "-o", library], check=True
        )
        self.library, self.lanes = ctypes.CDLL(str(library)), lanes

    def blank(self, kind):
        """Room for a vector, a scalar, or the table behind a pointer."""
        if kind in VECTORS:
            return np.zeros(4 * self.lanes, "u1").view(VECTORS[kind])
        dtype = SCALARS[kind.removeprefix("const ").removesuffix("*")]
        return np.zeros(4 * TABLE if kind.endswith("*") else (), dtype)

    def __call__(self, name, *arguments):
        """The result or, if there is none, the first argument."""
        result = DECLARED[name][1]
        out = arguments[0] if result == "void" else self.blank(result)
        pointers = (ctypes.c_void_p * len(arguments))(*(array.ctypes.data for array in arguments))
        self.library[f"call_{name}"](ctypes.c_void_p(out.ctypes.data), pointers)
        return out


@pytest.fixture(scope="module", params=BUILDS)
def header(request, tmp_path_factory):
    return Header(tmp_path_factory.mktemp("simd"), *BUILDS[request.param])


def anything(random, like):
    """Half of them are edge cases, so that these also meet each other."""
    if like.dtype.kind == "f":
        usual = random.standard_normal(like.shape)
        edges = np.array([0.0, -0.0, np.nan, np.inf, -np.inf, 1e-40, 1])
    else:
        usual = np.frombuffer(random.bytes(like.nbytes), like.dtype).reshape(like.shape)
        edges = np.array([0, 1, -1, 127, 128, -128, -129, 2**16, INT32_MIN, INT32_MAX])
    edges = random.choice(edges, like.shape).astype(like.dtype)
    return np.where(random.random(like.shape) < 0.5, usual, edges)


def between(low, high):
    return lambda random, like: random.integers(low, high, like.shape, endpoint=True)


def ordered(random, like):
    """With NaN or two zeros, the largest lane depends on the order in which they are compared."""
    values = anything(random, like)
    return np.where(np.isnan(values), -2, values) + 0


def convertible(random, like):
    edges = [INT32_MAX + 0.9, INT32_MIN - 0.9, 0.9, -0.9, -0.0, 2.5, *random.normal(0, 1e8, 6)]
    return random.choice(edges, like.shape)


def as_mask(truths):
    return -truths.astype(int)


def as_bits(truths):
    return sum(1 << i for i, is_set in enumerate(truths) if is_set)


def read_int(memory, at):
    return memory[at : at + 4].view("i4")[0]


def definitions(n):
    """For n lanes: each operation, and how its first arguments are drawn if not from `anything`."""
    half, lanes = n // 2, np.arange(n)
    masks, places, shifts = between(-1, 0), between(0, TABLE // 2 - 1), between(0, 31)
    steps, subsets, counts = between(1, 7), between(0, 2**n - 1), between(-3, n + 3)
    pairs = np.array([0, 1, 4, 5, 2, 3, 6, 7] if n == 8 else lanes)
    any_ = anything

    def store(target, vector):
        return np.r_[vector, target[len(vector) :]]

    def select(mask, yes, no):
        return np.where(mask, yes, no)

    def larger(a, b):
        return np.where(a > b, a, b)

    def smaller(a, b):
        return np.where(a < b, a, b)

    def compress(vector, bits):
        chosen = vector[bits >> lanes & 1 == 1]
        return np.r_[chosen, np.repeat(vector[0], n - len(chosen))]

    return {
        "prefetch": [lambda address: address],
        "trailing_zeros": [lambda x: f"{x:b}"[::-1].index("1"), between(1, 2**32 - 1)],
        "popcount": [lambda x: int(x).bit_count()],
        "bit_length": [lambda x: int(x).bit_length()],
        "int_lane": [lambda v, i: v[i], any_, between(0, n - 1)],
        "double_lane": [lambda v, i: v[i], any_, between(0, half - 1)],
        "load_floats": [lambda source: source[:n]],
        "load_doubles": [lambda source: source[:half]],
        "load_as_doubles": [lambda source: source[:half]],
        "load_ints": [lambda source: source[:n]],
        "load_octets": [lambda source: source[: 4 * n]],
        "load_unaligned": [lambda source: read_int(source, 0)],
        "gather_ints": [lambda source, at: source[at[:n]], any_, places],
        "gather_unaligned": [
            lambda source, at, step: [read_int(source, i * step) for i in at[:n]],
            *(any_, places, steps),
        ],
        "gather_doubles": [lambda source, at, step: source[at[:half] * step], any_, places, steps],
        "gather_pairs": [lambda source, at: source.reshape(-1, 2)[at[:half]].ravel(), any_, places],
        "load_bit_fields": [
            lambda source, shift, mask: source[:half] >> np.uint64(shift) & mask,
            *(any_, between(0, 63), between(0, 2**52 - 1)),
        ],
        "doubles_up_to": [
            lambda values, keys, limit: np.where(keys.view("u4") <= limit.view("u4"), values, 0)[
                :half
            ]
        ],
        **{f"store_{kind}": [store] for kind in VECTORS},
        "splat_floats": [lambda x: [x] * n],
        "splat_doubles": [lambda x: [x] * half],
        "splat_ints": [lambda x: [x] * n],
        "repeat_octets": [lambda four: np.repeat(four, n).view("i1")],
        "to_floats": [lambda v: v],
        "truncate_floats": [np.trunc, lambda random, like: random.normal(0, 99, like.shape) ** 3],
        "to_ints": [lambda low, high: np.trunc(np.r_[low, high]), convertible, convertible],
        "low_doubles": [lambda v: v[:half]],
        "high_doubles": [lambda v: v[half:]],
        "narrow_to_octets": [lambda *vectors: np.concatenate(vectors).clip(-128, 127)],
        "permute": [lambda v, at: v[at % n]],
        "compress": [compress, any_, subsets],
        "even_lanes": [lambda a, b: np.r_[a, b][::2]],
        "odd_lanes": [lambda a, b: np.r_[a, b][1::2]],
        "first_halves": [lambda a, b: np.r_[a, b][2 * pairs]],
        "second_halves": [lambda a, b: np.r_[a, b][2 * pairs + 1]],
        "pair_places": [lambda: pairs],
        "lane_numbers": [lambda: lanes],
        **{name: [lambda a, b: as_mask(a > b)] for name in ("greater", "greater_octets")},
        **{name: [lambda a, b: as_mask(a == b)] for name in ("equal", "equal_octets")},
        "greater_equal": [lambda a, b: as_mask(a >= b)],
        "greater_equal_doubles": [lambda a, b: as_mask(a >= b).repeat(2)],
        "mask_to_bits": [lambda v: as_bits(v < 0)],
        "bits_to_mask": [lambda bits: as_mask(bits >> lanes & 1)],
        "lanes_below": [lambda stop: as_mask(lanes < stop), counts],
        "count_up_to": [lambda values, limit: sum(values[:half] <= limit)],
        "differing_bits": [lambda a, b: as_bits(a[:n] != b[:n])],
        **{f"select_{kind}": [select, masks] for kind in ("ints", "floats", "octets")},
        "keep_low": [lambda v, mask: np.where(mask[:half], v, 0), any_, masks],
        "keep_high": [lambda v, mask: np.where(mask[half:], v, 0), any_, masks],
        "splice_doubles": [lambda a, stop, b: np.where(lanes[:half] < stop, a, b), any_, counts],
        "shift_right": [lambda v, by: v.view("u4") >> by, any_, shifts],
        "shift_left": [lambda v, by: v << by, any_, shifts],
        "abs_ints": [np.abs, between(-INT32_MAX, INT32_MAX)],
        "abs_floats": [np.abs],
        "sqrt_floats": [np.sqrt],
        **{f"max_{kind}": [larger] for kind in ("floats", "doubles", "ints")},
        **{f"min_{kind}": [smaller] for kind in ("floats", "doubles", "ints")},
        "min_unsigned": [lambda a, b: smaller(a.view("u4"), b.view("u4"))],
        "reduce_sum_doubles": [lambda v: v[0] + v[1] if n == 4 else v[0] + v[1] + (v[2] + v[3])],
        **{f"reduce_max_{kind}": [max, ordered] for kind in ("floats", "doubles")},
        "reduce_max_ints": [max],
        "reduce_min_unsigned": [lambda v: min(v.view("u4"))],
        "reduce_sum_ints": [sum, between(-(2**27), 2**27)],
    }


def exactly(values):
    """Tells the two zeros apart, but not one NaN from another."""
    return repr(values.tolist())


@pytest.mark.parametrize("name", DECLARED)
def test_an_operation_equals_its_definition(header, name):
    assert name in definitions(header.lanes), f"simd.pxd has {name}, so define it in `definitions`"
    define, *draws = definitions(header.lanes)[name]
    blanks = [header.blank(kind) for kind in DECLARED[name][2]]
    draws += [anything] * (len(blanks) - len(draws))
    random = np.random.default_rng(0)
    for _ in range(N_DRAWS):
        arguments = [
            np.array(draw(random, like), like.dtype)
            for draw, like in zip(draws, blanks, strict=True)
        ]
        with np.errstate(invalid="ignore", over="ignore"):
            expected = np.array(define(*arguments))
        found = header(name, *arguments)
        assert exactly(found) == exactly(expected.astype(found.dtype)), arguments


def test_every_set_of_lanes_is_counted_and_compressed(header):
    lanes = np.arange(header.lanes, dtype="i4")
    for bits in range(2**header.lanes):
        signs = -(bits >> lanes & 1)
        assert header.library.count_signs(ctypes.c_void_p(signs.ctypes.data)) == bits.bit_count()
        front = header("compress", lanes, np.array(bits, "u4"))[: bits.bit_count()]
        assert front.tolist() == np.flatnonzero(signs).tolist()


@pytest.mark.parametrize("value", [2.0**31, -(2.0**31) - 1, 2.0**32 + 5, 1e300, -np.inf, np.nan])
def test_a_double_that_does_not_fit_becomes_the_least_integer(header, value):
    if header.lanes == 4 and platform.machine() not in ("aarch64", "arm64"):
        pytest.skip("portable C leaves it undefined")
    for lane in range(header.lanes):
        values = np.full(header.lanes, 7.5)
        values[lane] = value
        found = header("to_ints", *values.reshape(2, -1))
        assert found.tolist() == [INT32_MIN if i == lane else 7 for i in range(header.lanes)]
