"""Contracts of the private Numba attributes. Run these before raising the bound on Numba."""

import ast
import inspect
from typing import NamedTuple

import numba
import numpy as np
import pytest
from cases import ROOT
from numba import types
from numba.core import cgutils, codegen, compiler, typed_passes
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload

import infodirected as ids
from infodirected.jit import numba_internals
from infodirected.jit.decorators import jit_function, jit_inline
from infodirected.jit.dispatch import bind_kernel
from infodirected.jit.pinning import Pinned

INTERNALS_PATH = ROOT / "src" / "infodirected" / "jit" / "numba_internals.py"
# Numba's guide to extensions documents these, and no other part of `numba.core`.
PUBLIC_IMPORTS = "numba.types", "numba.extending", "numba.core.cgutils"


class MemoryStore(dict):
    read = dict.get
    write = dict.__setitem__


def add_one(value):
    return value + 1


def create_dispatcher(function, store=None, is_runner=False):
    store = MemoryStore() if store is None else store
    return numba_internals.create_dispatcher(function, store, True, is_runner)


def find_private_names(path):
    """Return the private attributes that `path` accesses, or defines in a class."""
    names = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
                names.add(name)
            case ast.ClassDef(body=body):
                names |= {child.name for child in body if isinstance(child, ast.FunctionDef)}
                for child in body:
                    names |= {getattr(target, "id", "") for target in getattr(child, "targets", ())}
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def create_library():
    return codegen.JITCodeLibrary(cpu_target.target_context.codegen(), "contract")


def compile_add_one():
    dispatcher = numba.njit(add_one)
    dispatcher(1)
    return dispatcher.overloads[(types.int64,)]


def create_proxy():
    return cgutils.create_struct_proxy(types.complex128)


# Name -> a function that returns its owner, and its parameters (None for a data attribute).
PRIVATE_ATTRIBUTES = {
    "_codegen": (create_library, None),
    "_final_module": (create_library, None),
    "_finalized": (create_library, None),
    "_optimize_functions": (create_library, ["ll_module"]),
    "_optimize_final_module": (create_library, []),
    "_finalize_final_module": (create_library, []),
    "_data_layout": (cpu_target.target_context.codegen, None),
    "_engine": (cpu_target.target_context.codegen, None),
    "_library_class": (cpu_target.target_context.codegen, None),
    "_module_pass_manager": (cpu_target.target_context.codegen, ["kwargs"]),
    "_cache": (lambda: numba.njit(add_one), None),
    "_reduce": (compile_add_one, []),
    "_getvalue": (create_proxy, ["self"]),
    "_name": (lambda: typed_passes.NopythonTypeInference, None),
    "_nrt": (lambda: cpu_target.options, None),
    "_rebuild": (
        lambda: compiler.CompileResult,
        [
            *("target_context", "libdata", "fndesc", "env", "signature", "objectmode", "lifted"),
            *("typeann", "reload_init", "referenced_envs"),
        ],
    ),
}


@pytest.mark.parametrize("name", PRIVATE_ATTRIBUTES)
def test_private_attribute_exists_with_expected_parameters(name):
    get_owner, parameters = PRIVATE_ATTRIBUTES[name]
    assert hasattr(get_owner(), name)
    if parameters is not None:
        assert list(inspect.signature(getattr(get_owner(), name)).parameters) == parameters


def test_every_private_attribute_has_contract():
    own_names = {"_store", "_build_key"}
    assert find_private_names(INTERNALS_PATH) - own_names == PRIVATE_ATTRIBUTES.keys()


def find_numba_imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (name for name in names if name.startswith("numba."))
        elif isinstance(node, ast.Attribute) and ast.unparse(node) == "numba.core":
            yield "numba.core"


def find_own_names(tree):
    """Return the names that the classes of `tree` define."""
    return {
        node.name if isinstance(node, ast.FunctionDef) else node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
        or (isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self")
    }


def test_no_other_module_uses_private_numba_attributes():
    violations = []
    for path in [*(ROOT / "src").rglob("*.py"), *(ROOT / "experiments").rglob("*.py")]:
        source = path.read_text("utf-8")
        if path == INTERNALS_PATH or "numba" not in source:
            continue
        names = find_private_names(path) - find_own_names(ast.parse(source))
        names -= {"_fields", "_make", "_replace", "_asdict"}  # the public API of a NamedTuple
        names |= {name for name in find_numba_imports(path) if not name.startswith(PUBLIC_IMPORTS)}
        violations += [f"{path.name}: {name}" for name in names]
    assert violations == []


def test_library_passes_are_in_order_of_numbas_own_pipeline():
    state = compiler.StateDict(flags=compiler.Flags(), func_ir=None)
    pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(state)
    own_passes = [step for step, _ in pipeline.passes]
    indices = [
        own_passes.index(step if step in own_passes else step.__base__)
        for step in numba_internals._LIBRARY_PASSES
    ]
    assert indices == sorted(indices)


@pytest.mark.parametrize("is_runner", [False, True])
def test_entry_is_optimized_once_and_vectorized_unless_runner(is_runner, monkeypatch):
    def increment_all(values):
        for i in range(len(values)):
            values[i] += 1

    generator = cpu_target.target_context.codegen()
    calls = []
    original = type(generator)._module_pass_manager
    monkeypatch.setattr(
        type(generator),
        "_module_pass_manager",
        lambda self, **options: calls.append(options) or original(self, **options),
    )
    dispatcher = create_dispatcher(increment_all, is_runner=is_runner)
    values = np.zeros(40)
    dispatcher(values)
    assert (values == 1).all()
    assert len(calls) == 1
    assert ("x double>" in dispatcher.inspect_llvm(dispatcher.signatures[0])) != is_runner


def test_failed_compilation_restores_numbas_code_generator():
    with pytest.raises(numba.TypingError):
        create_dispatcher(lambda value: value.missing)(1)
    generator = cpu_target.target_context.codegen()
    assert generator._library_class is codegen.JITCodeLibrary
    assert generator.set_env.__func__ is type(generator).set_env


def test_library_code_cannot_allocate_and_divides_as_numpy_does():
    assert create_dispatcher(lambda value: 1 / value)(0.0) == np.inf
    with pytest.raises(numba.NumbaError, match="NRT required"):
        create_dispatcher(lambda count: np.zeros(count)[0])(3)


def test_store_holds_one_loadable_entry_for_each_signature():
    store = MemoryStore()
    first, second = (create_dispatcher(add_one, store) for _ in range(2))
    assert (first(1), first(0.5), len(store)) == (2, 1.5, 2)
    assert (second(1), second(0.5)) == (2, 1.5)
    assert (second.stats.cache_hits.total(), second.stats.cache_misses.total()) == (2, 0)


@jit_inline
def slice_tail(values, start):
    return values[start:]


@jit_function
def get_checked_head(values):
    if not len(values):
        raise ValueError("values is empty")
    return values[0]


def test_helpers_take_keywords_return_views_and_raise():
    dispatcher = create_dispatcher(
        lambda values, start: get_checked_head(slice_tail(start=start, values=values))
    )
    assert dispatcher(np.arange(3.0), 2) == 2
    with pytest.raises(ValueError, match="values is empty"):
        dispatcher(np.arange(3.0), 3)


def invert(value):
    if value == 0:
        raise ZeroDivisionError("value is 0")
    return 1 / value


def test_call_by_address_propagates_exceptions_and_is_not_stored():
    address, return_type = numba_internals.compile_entry(create_dispatcher(invert), (types.int64,))

    @intrinsic
    def call_invert(_, value):
        def emit(context, builder, signature, values):
            return numba_internals.call_address(context, builder, address, signature, values)

        return return_type(types.int64), emit

    store = MemoryStore()
    dispatcher = create_dispatcher(lambda value: call_invert(value), store)
    assert dispatcher(4) == 0.25
    with pytest.raises(ZeroDivisionError, match="value is 0"):
        dispatcher(0)
    assert not store


def test_emit_raise_raises_in_caller():
    @intrinsic
    def raise_if(_, condition):
        def emit(context, builder, signature, values):
            with builder.if_then(values[0]):
                numba_internals.emit_raise(context, builder, KeyError, "condition is true")

        return types.void(types.boolean), emit

    dispatcher = create_dispatcher(lambda condition: raise_if(condition))
    dispatcher(False)
    with pytest.raises(KeyError, match="condition is true"):
        dispatcher(True)


def test_user_code_is_detected_and_bounds_checked():
    def is_user_code():
        raise NotImplementedError

    @overload(is_user_code)
    def compile_is_user_code():
        answer = numba_internals.is_compiling_user_code()
        return lambda: answer

    def read_entry(values, index):
        return is_user_code(), values[index]

    assert create_dispatcher(read_entry)(np.ones(1), 0) == (False, 1)
    user_dispatcher = numba_internals.create_dispatcher(read_entry, None, True, False)
    assert user_dispatcher(np.ones(1), 0) == (True, 1)
    with pytest.raises(IndexError):
        user_dispatcher(np.ones(1), 1)


def test_methods_of_compiled_class_are_callable_with_or_without_fields():
    @ids.compiled
    class Scaler(NamedTuple):
        factor: float

        def scale(self, value):
            return self.factor * value

    @ids.compiled
    class Negator(NamedTuple):
        def scale(self, value):
            return -value

    call_scale = numba.njit(lambda instance: instance.scale(3.0))
    assert (call_scale(Scaler(2.0)), call_scale(Negator())) == (6, -3)


class SamplerState(NamedTuple):
    rng: np.random.Generator
    out: np.ndarray

    @property
    def last_plane(self):
        return self.out[-1]

    def fill_row(self, row):
        row[0] = self.rng.random()
        row[1] = self.rng.standard_normal()
        row[2] = self.rng.beta(2.0, 3.0)


def fill_last_plane(state):
    for row in range(state.last_plane.shape[0]):
        state.fill_row(state.last_plane[row])


def test_pinned_generator_and_array_match_numpy(monkeypatch):
    # The disk cache would miss an edit to this module.
    monkeypatch.setattr("infodirected.jit.decorators._KERNEL_CACHE", MemoryStore())
    actual, expected = (
        SamplerState(np.random.default_rng(0), np.zeros((2, 3, 5))) for _ in range(2)
    )
    kernel = bind_kernel(fill_last_plane, actual)
    assert isinstance(kernel.pinned, Pinned)  # otherwise it would run as Python
    kernel()
    fill_last_plane(expected)
    np.testing.assert_allclose(actual.out, expected.out, rtol=1e-14)
    assert actual.rng.random() == expected.rng.random()


def test_sampler_prefix_matches_names_of_numbas_samplers():
    dispatcher = numba.njit(lambda rng: rng.standard_normal())
    dispatcher(np.random.default_rng(0))
    assert numba_internals._SAMPLER_PREFIX in dispatcher.inspect_llvm(dispatcher.signatures[0])
