"""Calls by address, so that a caller compiles once for all implementations of an interface.

An interface is a `Protocol`, and its annotations give the machine signature of each method. A
`Handle` is a pinned state with the addresses of its methods stored just below it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial, wraps
from typing import Any, NamedTuple, get_protocol_members, get_type_hints

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_model
from numpy.random import Generator

from infodirected.jit import numba_internals
from infodirected.jit.decorators import LibraryCallee, get_dispatcher, get_entry
from infodirected.jit.pinning import (
    GENERATOR_TYPE,
    WORD,
    Pinned,
    PointerModel,
    PointerType,
    PythonStateError,
    load_word,
)
from infodirected.utils.array_types import BoolArray, FloatArray, FloatMatrix, IntArray

_NUMBA_TYPES: dict[Any, Any] = {
    type(None): types.none,
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    FloatArray: types.float64[::1],
    FloatMatrix: types.float64[:, ::1],
    BoolArray: types.boolean[::1],
    IntArray: types.int64[::1],
    Generator: GENERATOR_TYPE,
}


class InterfaceType(PointerType):
    """The Numba type of a handle to any implementation of `protocol`.

    Args:
        protocol: A Protocol whose methods are annotated with scalars, arrays, Generators,
            NamedTuples of those, and the keys of `pointer_types`.
        pointer_types: The Numba type of each annotation that is passed as a pointer.

    Attributes:
        methods: The argument types and the return type of each method, in slot order.
    """

    def __init__(self, protocol: type, pointer_types: Mapping[Any, PointerType]) -> None:
        self.protocol = protocol
        self.methods: dict[str, tuple[tuple[Any, ...], Any]] = {}
        known_types = {**_NUMBA_TYPES, **pointer_types}
        for name in sorted(get_protocol_members(protocol)):
            annotations = get_type_hints(getattr(protocol, name)).values()
            *arguments, result = (_convert_annotation(hint, known_types) for hint in annotations)
            self.methods[name] = tuple(arguments), result
        super().__init__(protocol.__name__)


register_model(InterfaceType)(PointerModel)


def _convert_annotation(annotation: Any, known_types: Mapping[Any, Any]) -> Any:
    if annotation in known_types:
        return known_types[annotation]
    fields = [
        _convert_annotation(hint, known_types) for hint in get_type_hints(annotation).values()
    ]
    return types.BaseTuple.from_types(fields, annotation)


class _InterfaceCallee(NamedTuple):
    interface: InterfaceType
    name: str

    def resolve_signature(self, argument_types: tuple[Any, ...]) -> Any:
        arguments, result = self.interface.methods[self.name]
        return result(self.interface, *arguments)

    def emit_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = load_word(builder, values[0], -1 - list(self.interface.methods).index(self.name))
        with cgutils.if_unlikely(builder, builder.icmp_signed("==", address, WORD(0))):
            message = f"{self.name}() was called but not declared as a required capability"
            numba_internals.emit_raise(context, builder, NotImplementedError, message)
        return numba_internals.call_address(context, builder, address, signature, values)


def _resolve_method(interface: InterfaceType, name: str) -> Any:
    if name not in interface.methods:
        return None
    declaration = getattr(interface.protocol, name)
    return numba_internals.bind_method(interface, declaration, _InterfaceCallee(interface, name))


numba_internals.register_attributes(InterfaceType, _resolve_method)


class Handle(Pinned):
    """A compiled state, as callers of `interface` see it.

    From Python it has the state's fields, and its methods run compiled.

    Args:
        state: The state.
        interface: The interface that it implements, in whole or in part.
        capabilities: Protocols that name the methods to compile, for compiled callers.
        concrete_types: State types that replace interfaces among the methods' argument types,
            so that a user's code can read those states' fields.

    Raises:
        PythonStateError: If `state` holds a plain Python object.
        ValueError: If Numba cannot compile a user's class.
    """

    def __init__(
        self,
        state: Any,
        interface: InterfaceType,
        capabilities: Iterable[type],
        concrete_types: Mapping[InterfaceType, PointerType] = {},
    ) -> None:
        with report_compile_errors():
            super().__init__(state, header_length=len(interface.methods))
            self.field_type = interface
            replacements = tuple(concrete_types.items()) if self.state_type.has_user_code else ()
            self.header[:] = _compile_methods(
                self.state_type, interface, tuple(capabilities), replacements
            )

    def compile_python_calls(self, capabilities: Iterable[type]) -> None:
        """Compile ahead of time what Python needs to call the methods of `capabilities`."""
        for name in _list_methods(capabilities):
            caller: Any = _get_python_caller(getattr(self.state_type.cls, name), self.state_type)
            arguments, _ = self.field_type.methods[name]
            signature = types.int64, types.Tuple(arguments)
            if signature not in caller.signatures:  # `compile` would take Numba's global lock
                caller.compile(signature)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.state, name)
        if not callable(member):
            return member
        vars(self)[name] = partial(
            _get_python_caller(member.__func__, self.state_type), self.address
        )
        return vars(self)[name]


def create_handle(
    state: Any,
    interface: InterfaceType,
    capabilities: Iterable[type],
    concrete_types: Mapping[InterfaceType, PointerType] = {},
) -> Any:
    """Return `Handle(state, interface, capabilities, concrete_types)`, or a Python `state`."""
    try:
        return Handle(state, interface, capabilities, concrete_types)
    except PythonStateError:
        return state


@cache
def _compile_methods(
    state_type: Any, interface: InterfaceType, capabilities: tuple[type, ...], replacements: Any
) -> list[int]:
    """Return the address of each method of `interface`, or 0 if `capabilities` omits it."""
    addresses = dict.fromkeys(interface.methods, 0)
    for name in _list_methods(capabilities):
        arguments, declared_type = interface.methods[name]
        arguments = tuple(dict(replacements).get(argument, argument) for argument in arguments)
        addresses[name], return_type = get_entry(
            getattr(state_type.cls, name), (state_type, *arguments)
        )
        if types.unliteral(return_type) != declared_type:
            raise TypeError(f"{state_type}.{name} must return {declared_type}; got {return_type}")
    return list(addresses.values())


def _list_methods(capabilities: Iterable[type]) -> list[str]:
    return sorted({name for protocol in capabilities for name in get_protocol_members(protocol)})


@cache
def _get_python_caller(method: Any, state_type: Any) -> Callable[..., Any]:
    """Return a function that takes a state's address, and then the arguments of `method`.

    It counts references, so it can unbox a Generator without leaking it.
    """

    @wraps(method)
    def call_method(*arguments: Any) -> Any:
        raise NotImplementedError

    numba_internals.register_function(call_method, LibraryCallee(method, True, True))

    @intrinsic
    def to_state(_: Any, address: Any) -> Any:
        pointer_type = WORD.as_pointer()
        return state_type(address), lambda _, builder, __, values: builder.inttoptr(
            values[0], pointer_type
        )

    return numba.njit(lambda address, *arguments: call_method(to_state(address), *arguments))


def bind_kernel(function: Callable[..., Any], state: Any, *annotations: Any) -> Callable[..., Any]:
    """Return `function` with `state` as its first argument, compiled unless `state` cannot be.

    Args:
        function: A plain Python function that compiled code could run.
        state: Its first argument.
        *annotations: The types of its other arguments. Calls are not checked against them,
            because that would take longer than a decision.
    """
    try:
        pinned = Pinned(state)
    except PythonStateError:
        return partial(function, state)
    entry_point = _compile_for_python(function, pinned.state_type, annotations)
    bound = partial(entry_point, pinned.address)
    vars(bound)["pinned"] = pinned  # the words must outlive every call
    return bound


@cache
def _compile_for_python(function: Any, state_type: Any, annotations: tuple[Any, ...]) -> Any:
    arguments = (state_type, *(_NUMBA_TYPES[annotation] for annotation in annotations))
    return get_dispatcher(function, False, True, is_runner=True).compile(arguments)


@cache
def has_capability(cls: Any, capability: type) -> bool:
    """Return whether the class `cls` has every method of the Protocol `capability`."""
    return all(hasattr(cls, name) for name in get_protocol_members(capability))


@contextmanager
def report_compile_errors() -> Iterator[None]:
    """Turn a Numba error into a ValueError that names its cause."""
    try:
        yield
    except numba_internals.COMPILE_ERRORS as error:
        raise ValueError(
            f"Numba cannot compile your belief or policy: {_find_cause(error)}. "
            "Change that, or remove @compiled to run the class as plain Python"
        ) from error


def _find_cause(error: Exception) -> str:
    """Return the innermost explanation in a Numba error, with the source line that it concerns."""
    lines = [line.strip() for line in str(error).splitlines()]
    lines = [line for line in lines if line and not line.startswith("- Resolution failure")]
    if any("reflected list" in line or "NRT required" in line for line in lines):
        return "its fields must be arrays and not lists"
    start = max((i + 1 for i, line in enumerate(lines) if "Failed in nopython" in line), default=0)
    cause, *details = lines[start:]
    if details and details[0].startswith(">>>"):  # the call, with the types of its arguments
        cause += details[0].removeprefix(">>>")
    location = next((line.rstrip(":") for line in details if line.startswith("File ")), "")
    return f"{cause.rstrip('.:')} ({location})" if location else cause
