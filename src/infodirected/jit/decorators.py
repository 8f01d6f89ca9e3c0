"""Decorators that make Python functions and users' classes callable from compiled code."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, NamedTuple, cast

from numba import types
from numba.extending import is_jitted, register_jitable

from infodirected.jit import numba_internals
from infodirected.jit.kernel_cache import KernelCache, announce_compilation

_KERNEL_CACHE = KernelCache()
_user_methods: dict[type, dict[str, Any]] = {}


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Inline `function` into each compiled caller. It stays plain Python for other callers."""
    numba_internals.register_function(function, LibraryCallee(function, True, False))
    return function


def jit_function[F: Callable[..., Any]](function: F) -> F:
    """As `jit_inline`, for a large `function` with several callers: LLVM need not inline it."""
    numba_internals.register_function(function, LibraryCallee(function, False, False))
    return function


def jit_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` for every caller, Python included, and cache it on disk.

    Never pass the result a Generator from Python, which would leak. Pin it in a state instead.
    """

    @wraps(function)
    def call_compiled(*arguments: Any) -> Any:
        return get_dispatcher(function, False, True)(*arguments)

    numba_internals.register_function(call_compiled, LibraryCallee(function, False, True))
    return cast(F, call_compiled)


@cache
def get_dispatcher(
    function: Any, has_user_code: bool, is_python_callable: bool, is_runner: bool = False
) -> Any:
    """Return the one Numba dispatcher of `function` with these options.

    Args:
        function: A plain Python function.
        has_user_code: Whether it calls a user's class. It then stays out of the disk cache,
            which would miss edits to that class.
        is_python_callable: False if it is only called by address.
        is_runner: Whether its time is spent in calls by address.
    """
    store = None if has_user_code else _KERNEL_CACHE
    return numba_internals.create_dispatcher(function, store, is_python_callable, is_runner)


@cache
def get_entry(function: Any, argument_types: tuple[Any, ...]) -> tuple[int, Any]:
    """Return the address and the return type of `function`, compiled for `argument_types`."""
    has_user_code = any(getattr(argument, "has_user_code", False) for argument in argument_types)
    if has_user_code:
        announce_compilation("your @compiled classes, which are never cached")
    dispatcher = get_dispatcher(function, has_user_code, False)
    return numba_internals.compile_entry(dispatcher, argument_types)


class LibraryCallee(NamedTuple):
    """One of this package's functions, as compiled code calls it.

    Attributes:
        function: The plain Python function.
        always_inline: Whether a caller that links it must also inline it.
        has_entry: Whether a user's code calls it by address, so that it is not compiled again.
    """

    function: Any
    always_inline: bool
    has_entry: bool

    def resolve_signature(self, argument_types: tuple[Any, ...]) -> Any:
        """Return the Numba signature of a call with `argument_types`."""
        if self._is_called_by_address():
            return get_entry(self.function, argument_types)[1](*argument_types)
        return self._compile_helper(argument_types).signature

    def emit_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        """Emit a call of this `signature` on the IR `values`, in this `context` and `builder`."""
        if self._is_called_by_address():
            address, _ = get_entry(self.function, signature.args)
            return numba_internals.call_address(context, builder, address, signature, values)
        helper = self._compile_helper(signature.args)
        return numba_internals.call_helper(context, builder, helper, values)

    def _is_called_by_address(self) -> bool:
        return self.has_entry and numba_internals.is_compiling_user_code()

    def _compile_helper(self, argument_types: tuple[Any, ...]) -> Any:
        return numba_internals.compile_helper(self.function, argument_types, self.always_inline)


def compiled[T: type](cls: T) -> T:
    """Compile the methods of your own belief or policy with Numba (a class decorator).

    The methods may use only what Numba's nopython mode supports. They may allocate arrays, and
    their indices are checked. They are compiled again in each process, so no edit is missed.

    Args:
        cls: A `typing.NamedTuple` whose fields are arrays and scalars. Its methods change the
            arrays in place.

    Returns:
        The same class.

    Raises:
        ValueError: If `cls` is not a `NamedTuple`.
    """
    if not (issubclass(cls, tuple) and hasattr(cls, "_fields")):
        raise ValueError(f"compiled: {cls.__name__} must be a typing.NamedTuple")
    register = register_jitable(**numba_internals.USER_OPTIONS)
    members = {name: m.py_func if is_jitted(m) else m for name, m in vars(cls).items()}
    _user_methods[cls] = {
        name: register(member)
        for name, member in members.items()
        if inspect.isfunction(member) and member.__module__ == cls.__module__
    }
    return cls


def is_compiled_user_class(cls: type) -> bool:
    """Return whether `cls` was decorated with `compiled`."""
    return cls in _user_methods


def _resolve_user_method(receiver_type: Any, name: str) -> Any:
    method = _user_methods.get(receiver_type.instance_class, {}).get(name)
    return method and numba_internals.bind_jitable_method(receiver_type, method)


numba_internals.register_attributes(types.BaseNamedTuple, _resolve_user_method)
