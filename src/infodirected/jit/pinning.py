"""States that compiled code receives as one pointer.

A state is a `NamedTuple` of arrays, records, scalars, Generators and other states. Pinning writes
their addresses, shapes and values to one array of words. Compiled code then reads a field, calls
a method or evaluates a property with the same syntax as Python, and nothing is unboxed or copied.
The words never change: mutable data lives in the arrays and records.
"""

import ctypes
import hashlib
import inspect
import struct
from functools import cache
from typing import Any, NamedTuple, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)
from numpy.random import Generator

from infodirected.jit import numba_internals
from infodirected.jit.decorators import LibraryCallee, is_compiled_user_class
from infodirected.jit.memory import get_address

WORD = ir.IntType(64)
GENERATOR_TYPE = numba.typeof(np.random.default_rng(0))
_USER_VALUE_WORD_LIMIT = 4096
# A bit generator's capsule holds NumPy's documented `bitgen_t` structure.
_get_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class PointerType(types.Type):
    """The Numba type of a pointer to pinned words. Python passes it as an integer address."""

    has_user_code = False


class StateType(PointerType):
    """The Numba type of a pinned state.

    Args:
        cls: The state's class.
        fields: The name, word offset and Numba type of each field.
    """

    def __init__(self, cls: type, fields: tuple[tuple[str, int, Any], ...]) -> None:
        self.cls = cls
        self.fields = {name: (offset, field_type) for name, offset, field_type in fields}
        self.has_user_code = any(
            isinstance(field_type, types.BaseTuple) or getattr(field_type, "has_user_code", False)
            for _, _, field_type in fields
        )
        self._key = cls, fields
        layout_hash = hashlib.sha256(repr(self._key).encode()).hexdigest()[:12]
        super().__init__(f"{cls.__name__}_{layout_hash}")

    @property
    def key(self) -> Any:
        """What makes two state types equal."""
        return self._key

    def __hash__(self) -> int:
        return hash(self.name)


class PointerModel(models.PrimitiveModel):
    """The IR representation of a `PointerType`."""

    def __init__(self, manager: Any, pointer_type: PointerType) -> None:
        super().__init__(manager, pointer_type, WORD.as_pointer())


register_model(StateType)(PointerModel)


@unbox(StateType)
def _unbox_state(_: Any, address: Any, context: Any) -> Any:
    return NativeValue(
        context.builder.bitcast(context.pyapi.long_as_voidptr(address), WORD.as_pointer())
    )


class EmptyState(NamedTuple):
    """The value of a field that one variant of a state does not use."""


class PythonStateError(TypeError):
    """Raised on pinning a state that holds a plain Python object, which only Python can run."""


class Pinned:
    """A state, with the words through which compiled code reads it.

    Args:
        state: The state.
        header_length: The number of words to reserve just below `address`.

    Attributes:
        state: The same state, which keeps its arrays alive.
        state_type: Its Numba type.
        field_type: The Numba type that it has as a field of another state.
        address: The address of its first word.
        header: The reserved words, from the one nearest to `address` downward.

    Raises:
        PythonStateError: If `state` holds a plain Python object, at any depth.
    """

    def __init__(self, state: Any, header_length: int = 0) -> None:
        words = [0] * header_length
        self.state = state
        self.state_type = self.field_type = _append_state(state, words)
        self._words = np.array([*words, 0], np.int64)
        self.address = get_address(self._words) + 8 * header_length
        self.header = self._words[:header_length][::-1]


@cache
def combine_state_classes(base: type, *mixins: type) -> Any:
    """Return a subclass of the state class `base` that also has the methods of `mixins`."""
    name = "_".join(cls.__name__ for cls in (base, *mixins))
    return type(name, (*mixins, base), {"__module__": base.__module__})


def is_state(value: Any) -> bool:
    """Return whether `value` is one of this package's NamedTuples."""
    return isinstance(value, tuple) and type(value).__module__.startswith("infodirected.")


def count_state_bytes(value: Any) -> int:
    """Return the total size of the arrays in `value`, at any depth of nested tuples."""
    if isinstance(value, tuple):
        return sum(map(count_state_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray) else 0


def _append_state(state: Any, words: list[int]) -> StateType:
    """Append the words of each field of `state`, and return its type."""
    start = len(words)
    layout: list[Any] = [type(state)]  # hashes much faster than Numba's array types do
    for value in state:
        offset = len(words) - start
        if type(value) is np.ndarray and value.flags.c_contiguous:
            words.append(get_address(value))
            words += value.shape
            layout.append((offset, value.dtype, value.ndim))
        elif is_state(value):
            layout.append((offset, _append_state(value, words), None))
        else:
            layout.append((offset, _append_value(value, words), None))
    return _get_state_type(*layout)


@cache
def _get_state_type(cls: Any, *layout: tuple[int, Any, int | None]) -> StateType:
    fields = []
    for name, (offset, element, dimension_count) in zip(cls._fields, layout, strict=True):
        field_type = numba.from_dtype(element) if isinstance(element, np.dtype) else element
        if dimension_count is not None:
            field_type = types.Array(field_type, dimension_count, "C")
        fields.append((name, offset, field_type))
    return StateType(cls, tuple(fields))


def _append_value(value: Any, words: list[int]) -> Any:
    """Append the words that represent `value`, and return its Numba type or its dtype."""
    match value:
        case bool() | np.bool_():
            words.append(int(value))
            return types.boolean
        case int() | np.integer():
            words.append(int(value))
            return types.int64
        case float():
            words += struct.unpack("q", struct.pack("d", value))
            return types.float64
        case np.record():
            words.append(get_address(cast(np.ndarray, value.base)))
            return value.dtype
        case Generator():
            words += id(value), _get_capsule_pointer(value.bit_generator.capsule, b"BitGenerator")
            return GENERATOR_TYPE
        case Pinned():
            words.append(value.address)
            return value.field_type
        case np.ndarray():
            raise TypeError(f"a state's arrays must be C-contiguous; got strides {value.strides}")
        case _ if is_compiled_user_class(type(value)):
            return _append_user_value(value, words)
    raise PythonStateError(type(value).__name__)


def _append_user_value(value: Any, words: list[int]) -> Any:
    """Let Numba unbox a user's `NamedTuple`, so that its fields may have any type that it can."""
    buffer = np.zeros(_USER_VALUE_WORD_LIMIT, np.int64)
    word_count = _unbox_user_value(value, buffer)
    words += buffer[:word_count].tolist()
    return numba.typeof(value)


@intrinsic
def _store_value(_: Any, value_type: Any, buffer_type: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value, buffer = values
        word_count = -(-context.get_abi_sizeof(value.type) // 8)
        if word_count > _USER_VALUE_WORD_LIMIT:
            raise numba.TypingError(f"{value_type.instance_class.__name__} has too many fields")
        data = context.make_array(buffer_type)(context, builder, buffer).data
        builder.store(value, builder.bitcast(data, value.type.as_pointer()), align=8)
        return WORD(word_count)

    return types.int64(value_type, buffer_type), emit


# Without reference counts, the arrays that it stores hold no reference that could dangle.
@numba.njit(no_cfunc_wrapper=True, **numba_internals.LIBRARY_OPTIONS)
def _unbox_user_value(value: Any, buffer: np.ndarray) -> int:
    return _store_value(value, buffer)


def load_word(builder: Any, pointer: Any, offset: int) -> Any:
    """Emit, with `builder`, a load of `pointer[offset]` that LLVM may hoist out of loops."""
    word = builder.load(builder.gep(pointer, [WORD(offset)], inbounds=True))
    word.set_metadata("invariant.load", builder.module.add_metadata([]))
    return word


def _resolve_attribute(state_type: StateType, name: str) -> Any:
    if name in state_type.fields:
        return state_type.fields[name][1]
    member = getattr(state_type.cls, name, None)
    if isinstance(member, property):
        return LibraryCallee(member.fget, True, False).resolve_signature((state_type,)).return_type
    if inspect.isfunction(member):
        return numba_internals.bind_method(state_type, member, LibraryCallee(member, True, True))
    return None


numba_internals.register_attributes(StateType, _resolve_attribute)


@lower_getattr_generic(StateType)
def _emit_attribute(context: Any, builder: Any, state_type: Any, pointer: Any, name: str) -> Any:
    if name not in state_type.fields:
        getter = LibraryCallee(getattr(state_type.cls, name).fget, True, False)
        return getter.emit_call(
            context, builder, getter.resolve_signature((state_type,)), [pointer]
        )
    offset, field_type = state_type.fields[name]
    start = builder.gep(pointer, [WORD(offset)], inbounds=True)
    if isinstance(field_type, StateType):
        return start
    value_type = context.get_value_type(field_type)
    if isinstance(field_type, types.BaseTuple):
        value = builder.load(builder.bitcast(start, value_type.as_pointer()), align=8)
        context.nrt.incref(builder, field_type, value)
        return value
    word = load_word(builder, start, 0)
    if isinstance(field_type, types.Array):
        shape = [load_word(builder, start, 1 + axis) for axis in range(field_type.ndim)]
        return numba_internals.emit_array(context, builder, field_type, word, shape)
    if field_type == GENERATOR_TYPE:
        bit_generator = builder.inttoptr(load_word(builder, start, 1), WORD.as_pointer())
        members = [load_word(builder, bit_generator, index) for index in range(4)]
        return numba_internals.emit_generator(context, builder, word, members)
    if isinstance(field_type, types.Record | PointerType):
        return builder.inttoptr(word, value_type)
    return (
        builder.trunc(word, value_type)
        if field_type == types.boolean
        else builder.bitcast(word, value_type)
    )
