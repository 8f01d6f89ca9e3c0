"""Explicit SIMD vectors of `LANE_COUNT` floats for compiled code.

Numba leaves vectorization to LLVM, which does not vectorize short loops, reductions or `exp`. These
intrinsics emit vector instructions directly, and LLVM lowers them for the host processor. The
operators +, -, *, /, <, > and >= act elementwise. A scalar operand is broadcast and takes the
precision of the vector operand. The intrinsics can be called only from compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from infodirected.jit.memory import allocate_aligned

LANE_COUNT = 16
LANE_INDICES = np.arange(float(LANE_COUNT))

type Lanes = Any  # a vector of LANE_COUNT float32, float64 or boolean values


def get_padded_length(count: int) -> int:
    """Return the smallest multiple of `LANE_COUNT` that is at least `count`."""
    return -(-count // LANE_COUNT) * LANE_COUNT


def pad_array(array: np.ndarray) -> np.ndarray:
    """Return an aligned copy of `array` in which a vector load at any original index is in bounds.

    Args:
        array: Values of shape (..., n).

    Returns:
        A float64 array, padded with zeros to at least get_padded_length(n) + LANE_COUNT columns.
    """
    length = array.shape[-1]
    # An odd number of vectors in a row spreads a column over all the sets of the processor's cache.
    padded_length = (get_padded_length(length) + LANE_COUNT) | LANE_COUNT
    padded = allocate_aligned(*array.shape[:-1], padded_length)
    padded[..., :length] = array
    return padded


class _LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")


_FLOAT32_LANES = _LanesType(types.float32)
_FLOAT64_LANES = _LanesType(types.float64)
_MASK_LANES = _LanesType(types.boolean)
_LLVM_ELEMENT_TYPES = {
    _FLOAT32_LANES: ir.FloatType(),
    _FLOAT64_LANES: ir.DoubleType(),
    _MASK_LANES: ir.IntType(1),
}


def _get_llvm_type(lanes_type: Any) -> Any:
    return ir.VectorType(_LLVM_ELEMENT_TYPES[lanes_type], LANE_COUNT)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _get_llvm_type(lanes_type))


def _emit_cast(context: Any, builder: Any, value: Any, source_type: Any, target_type: Any) -> Any:
    """Broadcast a scalar `value` to `target_type`, or change the precision of a vector."""
    if source_type == target_type:
        return value
    llvm_type = _get_llvm_type(target_type)
    if isinstance(source_type, _LanesType):
        cast = builder.fpext if target_type == _FLOAT64_LANES else builder.fptrunc
        return cast(value, llvm_type)
    undefined = llvm_type(ir.Undefined)
    scalar = context.cast(builder, value, source_type, target_type.dtype)
    vector = builder.insert_element(undefined, scalar, ir.IntType(32)(0))
    zero_indices = ir.VectorType(ir.IntType(32), LANE_COUNT)(None)
    return builder.shuffle_vector(vector, undefined, zero_indices)


def _promote_types(*operand_types: Any) -> Any:
    """Return the widest float vector type in `operand_types`, or None if there is none."""
    float_types = (_FLOAT64_LANES, _FLOAT32_LANES)
    return next((lanes_type for lanes_type in float_types if lanes_type in operand_types), None)


def _call_llvm_intrinsic(
    builder: Any, name: str, return_type: Any, *arguments: Any, flags: tuple[str, ...] = ()
) -> Any:
    suffix = f"v{LANE_COUNT}{arguments[-1].type.element.intrinsic_name}"
    signature = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments, fastmath=flags)


def _register_binary_operator(
    function: Any, emit_instruction: Callable[..., Any], return_type: Any = None
) -> None:
    """Overload `function` for vectors. `return_type` defaults to the promoted operand type."""

    def infer_type(left: Any, right: Any) -> Any:
        common_type = _promote_types(left, right)
        return common_type and (return_type or common_type)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        common_type = _promote_types(*signature.args)
        operands = [
            _emit_cast(context, builder, value, value_type, common_type)
            for value, value_type in zip(arguments, signature.args, strict=True)
        ]
        return emit_instruction(builder, *operands)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, _LanesType, _LanesType)(generate_code)
    lower_builtin(function, _LanesType, types.Number)(generate_code)
    lower_builtin(function, types.Number, _LanesType)(generate_code)


def _make_arithmetic_emitter(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _make_comparison_emitter(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _emitter = _make_arithmetic_emitter(_instruction)
    _register_binary_operator(getattr(operator, _name), _emitter)
    _register_binary_operator(getattr(operator, f"i{_name}"), _emitter)
_register_binary_operator(operator.lt, _make_comparison_emitter("<"), _MASK_LANES)
_register_binary_operator(operator.ge, _make_comparison_emitter(">="), _MASK_LANES)
_register_binary_operator(operator.gt, _make_comparison_emitter(">"), _MASK_LANES)


def _emit_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return a vector pointer to `array[index]`, where `arguments` starts with (array, index)."""
    array_type, index_type = signature.args[:2]
    array_value, index_value = arguments[:2]
    if isinstance(index_type, types.BaseTuple):
        typed_indices = [*zip(cgutils.unpack_tuple(builder, index_value), index_type, strict=True)]
    else:
        typed_indices = [(index_value, index_type)]
    indices = [context.cast(builder, *typed_index, types.intp) for typed_index in typed_indices]
    array = context.make_array(array_type)(context, builder, array_value)
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, _get_llvm_type(_LanesType(array_type.dtype)).as_pointer())


@intrinsic
def load_lanes(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the `LANE_COUNT` consecutive entries that start at `array[index]`.

    Args:
        typing_context: Supplied by Numba.
        array: A float32 or float64 array, padded for the load: bounds are not checked.
        index: An integer, or a tuple with one integer per axis.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_emit_vector_pointer(context, builder, signature, arguments), align=4)

    return _LanesType(array.dtype)(array, index), generate_code


@intrinsic
def store_lanes(typing_context: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the `LANE_COUNT` consecutive entries that start at `array[index]`.

    Args:
        typing_context: Supplied by Numba.
        array: A float32 or float64 array, padded for the store: bounds are not checked.
        index: An integer, or a tuple with one integer per axis.
        lanes: A vector or a scalar, which is cast to the precision of `array`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        value = _emit_cast(context, builder, arguments[2], lanes, _LanesType(array.dtype))
        builder.store(value, _emit_vector_pointer(context, builder, signature, arguments), align=4)

    return types.void(array, index, lanes), generate_code


def _define_cast(source_type: Any, target_type: Any) -> Any:
    """Return the signature and the code generator of a cast intrinsic."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _emit_cast(context, builder, arguments[0], source_type, target_type)

    return target_type(source_type), generate_code


@intrinsic
def to_float32(typing_context: Any, x: Any) -> Any:
    """Cast the vector or scalar `x` to a float32 vector. Numba supplies `typing_context`."""
    return _define_cast(x, _FLOAT32_LANES)


@intrinsic
def to_float64(typing_context: Any, x: Any) -> Any:
    """Cast the vector or scalar `x` to a float64 vector. Numba supplies `typing_context`."""
    return _define_cast(x, _FLOAT64_LANES)


@intrinsic
def select_lanes(typing_context: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Select elementwise between two operands, like `numpy.where`.

    Args:
        typing_context: Supplied by Numba.
        mask: The result of a vector comparison.
        if_true: Values for the lanes in which `mask` is true.
        if_false: Values for the other lanes. At most one of the two operands may be a scalar.
    """
    common_type = _promote_types(if_true, if_false)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        condition, true_value, false_value = arguments
        return builder.select(
            condition,
            _emit_cast(context, builder, true_value, if_true, common_type),
            _emit_cast(context, builder, false_value, if_false, common_type),
        )

    return common_type(mask, if_true, if_false), generate_code


@intrinsic
def reduce_sum(typing_context: Any, x: Any) -> Any:
    """Return the sum of the lanes of `x`. Numba supplies `typing_context`."""
    zero = _LLVM_ELEMENT_TYPES[x](-0.0)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call_llvm_intrinsic(
            builder, "vector.reduce.fadd", zero.type, zero, *arguments, flags=("reassoc",)
        )

    return x.dtype(x), generate_code


@intrinsic
def reduce_max(typing_context: Any, x: Any) -> Any:
    """Return the maximum lane of `x`, which has no NaN. Numba supplies `typing_context`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call_llvm_intrinsic(
            builder, "vector.reduce.fmax", _LLVM_ELEMENT_TYPES[x], *arguments, flags=("nnan",)
        )

    return x.dtype(x), generate_code


@intrinsic
def reduce_any(typing_context: Any, mask: Any) -> Any:
    """Return whether any lane of `mask` is true. Numba supplies `typing_context`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call_llvm_intrinsic(builder, "vector.reduce.or", ir.IntType(1), *arguments)

    return types.boolean(mask), generate_code


def _define_unary_operation(name: str, lanes_type: Any) -> Any:
    """Return the signature and the code generator of the elementwise LLVM intrinsic `name`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call_llvm_intrinsic(builder, name, _get_llvm_type(lanes_type), *arguments)

    return lanes_type(lanes_type), generate_code


@intrinsic
def abs_lanes(typing_context: Any, x: Any) -> Any:
    """Return the elementwise absolute value of `x`. Numba supplies `typing_context`."""
    return _define_unary_operation("fabs", x)


@intrinsic
def sqrt_lanes(typing_context: Any, x: Any) -> Any:
    """Return the elementwise square root of `x`. Numba supplies `typing_context`."""
    return _define_unary_operation("sqrt", x)


@intrinsic
def round_lanes(typing_context: Any, x: Any) -> Any:
    """Round each lane of `x` to the nearest integer. Numba supplies `typing_context`."""
    return _define_unary_operation("rint", x)


@intrinsic
def max_number_lanes(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the elementwise maximum of the vectors `a` and `b`, which have no NaN.

    LLVM turns a stored selection of a loaded value into a masked store, which is slow on some
    processors. It leaves this function as it is. Numba supplies `typing_context`.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call_llvm_intrinsic(
            builder, "maxnum", _get_llvm_type(a), *arguments, flags=("nnan",)
        )

    return a(a, a), generate_code


def _get_float_layout(lanes_type: Any) -> tuple[Any, int, int]:
    """Return the integer vector type of equal width, the mantissa bit count and exponent bias."""
    info = np.finfo(str(lanes_type.dtype))
    return ir.VectorType(ir.IntType(info.bits), LANE_COUNT), info.nmant, info.maxexp - 1


def _make_constant(llvm_type: Any, value: float) -> Any:
    return llvm_type([value] * LANE_COUNT)


@intrinsic
def compute_power_of_two(typing_context: Any, exponent: Any) -> Any:
    """Return 2**exponent elementwise.

    Args:
        typing_context: Supplied by Numba.
        exponent: A float vector of integer values, within the exponent range of normal numbers.
    """
    float_type = _get_llvm_type(exponent)
    integer_type, mantissa_bits, bias = _get_float_layout(exponent)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Adding 2**mantissa_bits leaves the biased exponent in the lowest bits.
        biased = builder.fadd(arguments[0], _make_constant(float_type, 2.0**mantissa_bits + bias))
        bits = builder.bitcast(biased, integer_type)
        shifted = builder.shl(bits, _make_constant(integer_type, mantissa_bits))
        return builder.bitcast(shifted, float_type)

    return exponent(exponent), generate_code


@intrinsic
def get_exponent(typing_context: Any, x: Any) -> Any:
    """Return floor(log2(x)) for a positive normal vector `x`. Numba supplies `typing_context`."""
    integer_type, mantissa_bits, bias = _get_float_layout(x)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], integer_type)
        biased = builder.lshr(bits, _make_constant(integer_type, mantissa_bits))
        exponent = builder.sub(biased, _make_constant(integer_type, bias))
        return builder.sitofp(exponent, _get_llvm_type(x))

    return x(x), generate_code


@intrinsic
def is_float32(typing_context: Any, x: Any) -> Any:
    """Return whether `x` is float32, as a constant. Numba supplies `typing_context`."""
    return types.boolean(x), lambda *_: ir.IntType(1)(int(x == _FLOAT32_LANES))
