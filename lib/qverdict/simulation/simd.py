"""SIMD vectors for compiled code. Each lane of a vector belongs to one row of a batch.

LLVM vectorises only long loops over arrays that it can prove disjoint. With explicit vectors, a block of
``LANE_COUNT`` rows is enough, so its states fit in the cache, and a coefficient may differ between rows at
no cost. LLVM lowers the vectors to whichever instructions the processor has.

Vectors support ``+``, ``-``, ``*`` and ``/``, also with a scalar. A complex vector has ``real`` and ``imag``.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import make_attribute_wrapper, models, overload, register_model

from qverdict.arrays import Floats
from qverdict.compiled import FAST_MATH_FLAGS

LANE_COUNT = 4
CACHE_LINE_BYTES = 64
_LLVM_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_OVERLOAD_OPTIONS: Any = {"_nrt": False, "forceinline": True, "no_cpython_wrapper": True}

intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic
"""Callers omit an intrinsic's first parameter, which Numba's own annotation does not express."""

type Vector = Any
"""A real or a complex vector. These exist only in compiled code."""
type Pointer = Any
"""The address of consecutive vectors, indexed without bounds checks."""


class RealVectorType(types.Type):
    """Numba's type of ``LANE_COUNT`` float64 values."""


class ComplexVectorType(types.Type):
    """Numba's type of a vector of real parts followed by a vector of imaginary parts."""


_REAL = RealVectorType("RealVector")
_COMPLEX = ComplexVectorType("ComplexVector")


@register_model(RealVectorType)
class _RealVectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_VECTOR)


@register_model(ComplexVectorType)
class _ComplexVectorModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, [("real", _REAL), ("imag", _REAL)])


make_attribute_wrapper(ComplexVectorType, "real", "real")
make_attribute_wrapper(ComplexVectorType, "imag", "imag")


def allocate_vectors(row_count: int, vector_count: int, is_complex: bool = False) -> Floats:
    """Return a matrix of zeros with ``vector_count`` vectors in each row, aligned as vector loads require."""
    width = vector_count * LANE_COUNT * (2 if is_complex else 1)
    buffer = np.zeros(row_count * width + CACHE_LINE_BYTES // 8)
    padding_bytes = -buffer.ctypes.data % CACHE_LINE_BYTES
    start = padding_bytes // buffer.itemsize
    return buffer[start : start + row_count * width].reshape(row_count, width)


def _define_pointer_accessor(vector_type: Any) -> Callable[..., Pointer]:
    @intrinsic
    def get_pointer(typing_context: Any, matrix: Any, row: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array = context.make_array(matrix)(context, builder, arguments[0])
            index = context.cast(builder, arguments[1], row, types.intp)
            start = builder.gep(array.data, [builder.mul(index, builder.extract_value(array.shape, 1))])
            return builder.bitcast(start, context.get_value_type(signature.return_type))

        return types.CPointer(vector_type)(matrix, row), generate

    return get_pointer


get_real_vectors = _define_pointer_accessor(_REAL)
"""Return a pointer to one row of a matrix from :func:`allocate_vectors`."""
get_complex_vectors = _define_pointer_accessor(_COMPLEX)


@intrinsic
def advance_pointer(typing_context: Any, pointer: Any, count: Any) -> Any:
    """Return the address of ``pointer[count]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.intp), generate


def _convert_operands(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return the arguments as LLVM vectors, repeating a scalar in every lane."""
    vectors = []
    for numba_type, value in zip(signature.args, arguments, strict=True):
        if numba_type != _REAL:
            scalar = context.cast(builder, value, numba_type, types.float64)
            value = ir.Constant(_LLVM_VECTOR, None)
            for lane in range(LANE_COUNT):
                value = builder.insert_element(value, scalar, ir.IntType(32)(lane))
        vectors.append(value)
    return vectors


@intrinsic
def broadcast(typing_context: Any, scalar: Any) -> Any:
    """Return a real vector with ``scalar`` in every lane."""
    return _REAL(scalar), lambda *arguments: _convert_operands(*arguments)[0]


@intrinsic
def make_complex(typing_context: Any, real: Any, imag: Any) -> Any:
    """Return a complex vector. Each part is a real vector or a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.make_anonymous_struct(
            builder, _convert_operands(context, builder, signature, arguments)
        )

    return _COMPLEX(real, imag), generate


@intrinsic
def select_less(typing_context: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    """Return ``if_less`` in the lanes where ``left < right``, and ``otherwise`` in the other lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = _convert_operands(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered("<", *vectors[:2]), *vectors[2:])

    return _REAL(left, right, if_less, otherwise), generate


@intrinsic
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of a real vector's lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = ir.DoubleType()(0)
        for lane in range(LANE_COUNT):
            value = builder.extract_element(arguments[0], ir.IntType(32)(lane))
            total = builder.fadd(total, value, flags=FAST_MATH_FLAGS)
        return total

    return types.float64(_REAL), generate


def _define_llvm_function(name: str) -> Callable[[Vector], Vector]:
    """Return LLVM's function ``name`` of one real vector or one scalar."""

    @intrinsic
    def call(typing_context: Any, operand: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            suffix = f"v{LANE_COUNT}f64" if operand == _REAL else "f64"
            function_type = ir.FunctionType(arguments[0].type, [arguments[0].type])
            function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.{suffix}")
            return builder.call(function, arguments)

        return operand(operand), generate

    return call


sqrt = _define_llvm_function("sqrt")
rint = _define_llvm_function("rint")


def _define_operator(operations: list[Any], instruction: str) -> None:
    """Overload operators for real vectors, and part by part for complex ones where that is correct."""

    @intrinsic
    def apply(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = _convert_operands(context, builder, signature, arguments)
            return getattr(builder, instruction)(*operands, flags=FAST_MATH_FLAGS)

        return _REAL(left, right), generate

    def choose_implementation(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if left == right == _COMPLEX and instruction == "fmul":
            return lambda left, right: make_complex(
                left.real * right.real - left.imag * right.imag,
                left.real * right.imag + left.imag * right.real,
            )
        if left == right == _COMPLEX and instruction != "fdiv":
            return lambda left, right: make_complex(
                apply(left.real, right.real), apply(left.imag, right.imag)
            )
        if right == _COMPLEX and instruction == "fmul":
            return lambda left, right: make_complex(apply(left, right.real), apply(left, right.imag))
        if _REAL in (left, right) and _COMPLEX not in (left, right):
            return lambda left, right: apply(left, right)
        return None

    for operation in operations:
        overload(operation, jit_options=_OVERLOAD_OPTIONS)(choose_implementation)


_define_operator([operator.add, operator.iadd], "fadd")
_define_operator([operator.sub, operator.isub], "fsub")
_define_operator([operator.mul, operator.imul], "fmul")
_define_operator([operator.truediv], "fdiv")


def count_blocks(row_count: int) -> int:
    """Return the number of vectors that hold one value for each of ``row_count`` rows."""
    return math.ceil(row_count / LANE_COUNT)
