"""Every use of Numba that its documentation does not cover.

tests/jit/test_numba_internals.py has a contract test for each function here. Run it before
raising the upper bound on Numba in pyproject.toml.
"""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any, Protocol

import numba
from llvmlite import ir
from numba import types
from numba.core import (
    cgutils,
    codegen,
    compiler,
    errors,
    serialize,
    targetconfig,
    typed_passes,
    untyped_passes,
)
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, lower_builtin

# Library code allocates nothing, so it drops reference counts, which would cost more than a
# decision does. It also keeps NumPy's rule that 1/0 is inf.
LIBRARY_OPTIONS = frozendict(error_model="numpy", fastmath=False, _nrt=False)
# A user's code may allocate, and has its indices checked.
USER_OPTIONS = frozendict(_nrt=True, boundscheck=True)
# Numba raises the second for a statement such as `import`, and it is not a `NumbaError`.
COMPILE_ERRORS = errors.NumbaError, errors.UnsupportedBytecodeError
_SAMPLER_PREFIX = "_ZN5numba2np6random"


class ByteStore(Protocol):
    """Storage for serialized machine code."""

    def read(self, key: str) -> bytes | None:
        """Return the bytes stored under `key`, or None."""

    def write(self, key: str, content: bytes) -> None:
        """Store `content` under `key`."""


class _HelperLibrary(codegen.JITCodeLibrary):
    """Holds unoptimized IR, which is optimized and emitted only as part of each caller."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            # An unoptimized sampler looks too large to inline, and a call costs as much as a draw.
            if function.name.startswith(_SAMPLER_PREFIX) and not function.is_declaration:
                function.add_function_attribute("alwaysinline")

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _EntryLibrary(_HelperLibrary):
    """Optimizes its module once, after linking. Numba's own library makes three passes."""

    pass_options: Mapping[str, Any] = {}
    _finalize_final_module = codegen.JITCodeLibrary._finalize_final_module

    def _optimize_final_module(self) -> None:
        pass_manager, pass_builder = self._codegen._module_pass_manager(**self.pass_options)
        pass_manager.run(self._final_module, pass_builder)


class _RunnerLibrary(_EntryLibrary):
    """For code that calls the numerical kernels, and has no hot loop of its own to vectorize."""

    pass_options = frozendict(opt=1, loop_vectorize=False)


@register_pass(mutates_CFG=True, analysis_only=False)
class _ViewReturningTypeInference(typed_passes.NopythonTypeInference):
    """Lets a function return a view, which Numba forbids where references are not counted.

    That is safe here because library code allocates nothing, so every array outlives the call.
    """

    _name = "view_returning_type_inference"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx
        state.targetctx = context.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = context


# The other passes treat closures, array expressions and unrolled literals, which are not used,
# or release references, which are not counted.
_LIBRARY_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    _ViewReturningTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _LibraryCompiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        pipeline = PassManager("nopython")
        for step in _LIBRARY_PASSES:
            pipeline.add_pass(step)
        pipeline.finalize()
        return [pipeline]


class _EntryCompiler(_LibraryCompiler):
    library_class: type = _EntryLibrary

    def compile_extra(self, function: Any) -> Any:
        generator = self.state.targetctx.codegen()
        self.state.library = self.library_class(generator, function.__qualname__)
        self.state.library.enable_object_caching()
        # Numba's own functions, such as `Generator.beta`, become helpers too. Its cache of them is
        # keyed by the compiler options, so code that counts references never receives these.
        generator._library_class = _HelperLibrary
        generator.set_env = partial(_set_emitted_environment, generator)
        try:
            return super().compile_extra(function)
        finally:
            del generator._library_class, generator.set_env


class _RunnerCompiler(_EntryCompiler):
    library_class = _RunnerLibrary


def _set_emitted_environment(generator: Any, name: str, environment: Any) -> None:
    if generator._engine.is_symbol_defined(name):
        type(generator).set_env(generator, name, environment)


class _DispatcherCache:
    """Numba's cache interface, on a `ByteStore`."""

    cache_path = None

    def __init__(self, name: str, store: ByteStore) -> None:
        self._name = name
        self._store = store

    def _build_key(self, signature: Any) -> str:
        processor = cpu_target.target_context.codegen().magic_tuple()
        return repr((self._name, signature, processor))

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = self._store.read(self._build_key(signature))
        if content is None:
            return None
        # Numba's own cache calls `context.refresh()`, which imports all that a compilation could
        # need, and takes a quarter of a warm start. Machine code needs only the runtime's symbols.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *serialize.pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:
            self._store.write(self._build_key(signature), serialize.dumps(result._reduce()))


def create_dispatcher(
    function: Any, store: ByteStore | None, is_python_callable: bool, is_runner: bool
) -> Any:
    """Return a Numba dispatcher that releases the GIL.

    Args:
        function: The Python function to compile.
        store: The cache for library code, or None for code that calls a user's class.
        is_python_callable: Whether to generate the wrapper that unboxes Python arguments.
        is_runner: Whether to optimize lightly, because its time is spent in calls by address.
    """
    wrappers = {"no_cfunc_wrapper": True, "no_cpython_wrapper": not is_python_callable}
    if store is None:
        return numba.njit(function, nogil=True, **wrappers, **USER_OPTIONS)
    options = {
        "nogil": True,
        "pipeline_class": _RunnerCompiler if is_runner else _EntryCompiler,
        **wrappers,
        **LIBRARY_OPTIONS,
    }
    dispatcher = numba.njit(function, **options)
    name = f"{function.__module__}.{function.__qualname__}.{is_python_callable}"
    dispatcher._cache = _DispatcherCache(name, store)
    return dispatcher


def compile_entry(dispatcher: Any, argument_types: tuple[Any, ...]) -> tuple[int, Any]:
    """Compile `dispatcher` for `argument_types`, and return the code's address and return type."""
    dispatcher.compile(argument_types)
    result = dispatcher.overloads[argument_types]
    address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    return address, result.signature.return_type


def call_address(context: Any, builder: Any, address: Any, signature: Any, values: Any) -> Any:
    """Emit a call by address that propagates exceptions, and return its result.

    Args:
        context: The lowering context.
        builder: The IR builder.
        address: An IR value, or an integer, which keeps the caller out of every disk cache.
        signature: The callee's Numba signature.
        values: The IR values of the arguments.
    """
    if isinstance(address, int):
        address = builder.ptrtoint(
            context.add_dynamic_addr(builder, address, "entry"), ir.IntType(64)
        )
    convention = context.call_conv
    function_type = convention.get_function_type(signature.return_type, signature.args)
    callee = builder.inttoptr(address, function_type.as_pointer())
    status, result = convention.call_function(
        builder, callee, signature.return_type, signature.args, values
    )
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def emit_raise(context: Any, builder: Any, exception_class: type, message: str) -> None:
    """Emit `raise exception_class(message)` in this `context` and `builder`."""
    context.call_conv.return_user_exc(builder, exception_class, (message,))


@cache
def compile_helper(function: Any, argument_types: tuple[Any, ...], always_inline: bool) -> Any:
    """Return unoptimized IR for `function` on `argument_types`, to pass to `call_helper`.

    `always_inline` makes LLVM inline it into every caller. The result has a `signature`.
    """
    options = {"nopython": True, "forceinline": always_inline, **LIBRARY_OPTIONS}
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    contexts = cpu_target.typing_context, cpu_target.target_context
    library = _HelperLibrary(cpu_target.target_context.codegen(), function.__qualname__)
    return compiler.compile_extra(
        *contexts, function, argument_types, None, flags, {}, library, _LibraryCompiler
    )


def call_helper(context: Any, builder: Any, helper: Any, values: Any) -> Any:
    """Emit a call to `helper` with the IR `values`, in this `context` and `builder`."""
    context.add_linking_libs([helper.library])
    return context.call_internal(builder, helper.fndesc, helper.signature, values)


def is_compiling_user_code() -> bool:
    """Return whether the function being compiled counts references, which library code does not."""
    return bool(targetconfig.ConfigStack.top_or_none().nrt)


class Callee(Hashable, Protocol):
    """How to type and emit the calls to one function."""

    def resolve_signature(self, argument_types: tuple[Any, ...]) -> Any:
        """Return the Numba signature of a call with `argument_types`."""

    def emit_call(self, context: Any, builder: Any, signature: Any, values: Any) -> Any:
        """Emit a call of this `signature` on the IR `values`, in this `context` and `builder`."""


def _create_template(function: Any, callee: Callee, is_method: bool) -> type:
    parameters = inspect.signature(function)

    class Template(AbstractTemplate):
        key = callee if is_method else function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            receiver = (self.this,) if is_method else ()
            try:
                bound = parameters.bind(*receiver, *arguments, **keywords).args
            except TypeError as error:
                raise numba.TypingError(f"{function.__name__}(): {error}") from None
            signature = callee.resolve_signature(tuple(map(types.unliteral, bound)))
            signature = signature.replace(pysig=parameters)
            return signature.as_method() if is_method else signature

    lower_builtin(Template.key, types.VarArg(types.Any))(
        lambda context, builder, signature, values: callee.emit_call(
            context, builder, signature, values
        )
    )
    return Template


def register_function(function: Any, callee: Callee) -> None:
    """Make compiled code call `callee` wherever it calls the global `function`."""
    template = _create_template(function, callee, is_method=False)
    cpu_target.typing_context.insert_global(function, types.Function(template))


@cache
def _create_method_template(function: Any, callee: Callee) -> type:
    template = _create_template(function, callee, is_method=True)
    cpu_target.target_context.refresh()  # the caller's compilation has already begun
    return template


def bind_method(receiver_type: Any, function: Any, callee: Callee) -> Any:
    """Return the type of the method `function` of `receiver_type`, which runs `callee`."""
    return types.BoundFunction(_create_method_template(function, callee), receiver_type)


def bind_jitable_method(receiver_type: Any, function: Any) -> Any:
    """Return the type of the method `function` of `receiver_type`, made by `register_jitable`."""
    return types.BoundFunction(_create_jitable_template(function), receiver_type)


@cache
def _create_jitable_template(function: Any) -> type:
    class Template(AbstractTemplate):
        key = (function, "method")

        def generic(self, arguments: Any, keywords: Any) -> Any:
            callee = self.context.resolve_value_type(function)
            return callee.get_call_type(self.context, (self.this, *arguments), keywords).as_method()

    @lower_builtin(Template.key, types.VarArg(types.Any))
    def emit_call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = context.typing_context.resolve_value_type(function)
        exact_signature = callee.get_call_type(context.typing_context, signature.args, {})
        implementation = context.get_function(callee, exact_signature)
        context.add_linking_libs(getattr(implementation, "libs", ()))
        if len(values) < len(signature.args):  # Numba drops a receiver that has no fields
            values = (context.get_constant_undef(signature.args[0]), *values)
        return implementation(builder, values)

    cpu_target.target_context.refresh()
    return Template


def register_attributes(type_class: type, resolve: Callable[[Any, str], Any]) -> None:
    """Type the attributes of `type_class` by `resolve(type, name)`, which may return None."""

    @infer_getattr
    class Template(AttributeTemplate):
        key = type_class

        def generic_resolve(self, receiver_type: Any, name: str) -> Any:
            return resolve(receiver_type, name)


def emit_generator(context: Any, builder: Any, parent: Any, members: Sequence[Any]) -> Any:
    """Return an IR `Generator` that holds no reference, in this `context` and `builder`.

    Unboxing a Generator takes microseconds, and leaks it unless references are counted.

    `parent` is the address of the Python object, and `members` are the first four words of its
    `bitgen_t`.
    """
    generator_type = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")
    generator = cgutils.create_struct_proxy(generator_type)(context, builder)
    bit_type = context.data_model_manager[generator_type].get_type("bit_generator")
    bits = cgutils.create_struct_proxy(bit_type)(context, builder)
    bits.state, bits.fnptr_next_uint64, bits.fnptr_next_uint32, bits.fnptr_next_double = members
    generator.bit_generator = bits._getvalue()
    generator.parent = builder.inttoptr(parent, context.get_value_type(types.pyobject))
    return generator._getvalue()


def emit_array(context: Any, builder: Any, array_type: Any, data: Any, shape: Sequence[Any]) -> Any:
    """Return an IR C-contiguous array that holds no reference, in this `context` and `builder`.

    Its type is `array_type`, and `data` and `shape` are IR integers.
    """
    item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
    strides = [ir.IntType(64)(item_size)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    model = context.data_model_manager[array_type]
    members = {
        "nitems": reduce(builder.mul, shape),
        "itemsize": ir.IntType(64)(item_size),
        "data": builder.inttoptr(data, context.get_data_type(array_type.dtype).as_pointer()),
        "shape": cgutils.pack_array(builder, shape),
        "strides": cgutils.pack_array(builder, strides),
    }
    array = model.get_value_type()(None)
    for name, member in members.items():
        array = model.set(builder, array, member, name)
    return array
