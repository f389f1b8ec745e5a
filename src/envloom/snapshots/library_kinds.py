"""The kinds of NumPy's, pandas', PyTorch's and pygame's objects."""

import sys
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from envloom.core.seeding import generator_from_state
from envloom.snapshots.kinds import Kind, Parts, define, define_value


def plain_dtype(description: Any) -> np.dtype:
    dtype = descr_to_dtype(description)
    if dtype.hasobject:
        raise ValueError("an array of objects that is given as bytes")
    return dtype


def memory_order(values: np.ndarray) -> list[int]:
    """The axes from the slowest to the fastest, on which views and the order of sums depend."""
    return sorted(range(values.ndim), key=lambda axis: -values.strides[axis])


def _split_array(values: np.ndarray) -> Parts:
    axes = memory_order(values)
    data = {"shape": values.shape, "axes": axes, "writeable": values.flags.writeable}
    if values.dtype == object:
        return {**data, "dtype": None}, list(values.flat)
    memory = values.transpose(axes).tobytes()
    return {**data, "dtype": dtype_to_descr(values.dtype), "memory": memory}, []


def _make_array(_: Any, data: Any, __: Any) -> np.ndarray:
    dtype = np.dtype(object) if data["dtype"] is None else plain_dtype(data["dtype"])
    values = np.empty([data["shape"][axis] for axis in data["axes"]], dtype)
    # It must own its memory, as the original did.
    return np.empty_like(values.transpose(np.argsort(data["axes"])))


def _fill_array(values: np.ndarray, data: Any, items: list[Any]) -> None:
    if data["dtype"] is None:
        for index, item in zip(np.ndindex(values.shape), items, strict=True):
            values[index] = item
    elif values.nbytes and values.flags.writeable:
        target = values.transpose(data["axes"])
        target[...] = np.frombuffer(data["memory"], values.dtype).reshape(target.shape)
    values.flags.writeable = data["writeable"]


def view_of(values: np.ndarray, owner: np.ndarray) -> list[Any]:
    offset = values.ctypes.data - owner.ctypes.data
    dtype = dtype_to_descr(values.dtype)
    return [dtype, values.shape, offset, values.strides, values.flags.writeable]


def make_view(owner: np.ndarray, data: list[Any]) -> np.ndarray:
    """NumPy checks that it stays within the owner."""
    dtype, shape, offset, strides, is_writeable = data
    if not isinstance(owner, np.ndarray) or owner.dtype.hasobject:
        raise ValueError("a view of something other than numbers")
    memory = owner.transpose(memory_order(owner))
    view: np.ndarray = np.ndarray(shape, plain_dtype(dtype), memory, offset, strides)
    view.flags.writeable = is_writeable and owner.flags.writeable
    return view


ARRAY = define("ndarray", (), _split_array, _make_array, _fill_array)
VIEW = define("view", (), None, lambda _, data, items: make_view(items[0], data))
DTYPE = define("dtype", (), lambda d: (dtype_to_descr(d), []), lambda _, d, __: descr_to_dtype(d))
SCALAR = define(
    "scalar",
    (),
    lambda number: (None, [np.array(number)]),
    lambda _, __, items: items[0][()],
    reads_items=True,
)


def _make_bits(_: Any, data: Any, __: Any) -> Any:
    kind = type(generator_from_state(data["state"]).bit_generator)
    return kind(0 if data["seed"] is None else np.random.SeedSequence(**data["seed"]))


def _split_bits(bits: Any) -> Parts:
    seed = bits.seed_seq.state if isinstance(bits.seed_seq, np.random.SeedSequence) else None
    return {"state": bits.state, "seed": seed}, []


define(
    "bit generator",
    (np.random.PCG64, np.random.PCG64DXSM, np.random.MT19937, np.random.Philox, np.random.SFC64),
    _split_bits,
    _make_bits,
    lambda bits, data, _: setattr(bits, "state", data["state"]),
)
define(
    "Generator",
    (np.random.Generator,),
    lambda generator: (None, [generator.bit_generator]),
    lambda _, __, items: np.random.Generator(*items),
)
define(
    "RandomState",
    (np.random.RandomState,),
    lambda generator: (generator.get_state(legacy=False), []),
    lambda _, state, __: np.random.RandomState(generator_from_state(state).bit_generator),
    lambda generator, state, _: generator.set_state(state),
)
define_value(np.random.SeedSequence, lambda seed: seed.state, lambda s: np.random.SeedSequence(**s))

PYGAME_NUMBERS = ("Rect", "FRect", "Vector2", "Vector3", "Color")


def _make_pygame(_: Any, data: Any, __: Any) -> Any:
    name, numbers = data
    if name not in PYGAME_NUMBERS:
        raise ValueError(f"pygame has no shape {name!r}")
    return getattr(sys.modules["pygame"], name)(*numbers)


def _fill_surface(surface: Any, data: Any, _: Any) -> None:
    surface.get_buffer().write(data["pixels"])
    surface.set_colorkey(data["key"])
    if surface.get_alpha() != data["alpha"]:
        surface.set_alpha(data["alpha"])


def _surface_format(surface: Any) -> list[Any]:
    flags = surface.get_flags() & sys.modules["pygame"].SRCALPHA
    masks = tuple(mask % 2**32 for mask in surface.get_masks())
    return [surface.get_size(), flags, surface.get_bitsize(), masks]


def _split_surface(surface: Any) -> Parts:
    looks = {"key": surface.get_colorkey(), "alpha": surface.get_alpha()}
    return {"format": _surface_format(surface), "pixels": surface.get_buffer().raw, **looks}, []


PYGAME = define(
    "pygame",
    (),
    lambda value: ([type(value).__name__, list(value)], []),
    _make_pygame,
    lambda value, data, _: value.update(*data[1]),
)
SURFACE = define(
    "surface",
    (),
    _split_surface,
    lambda _, data, __: sys.modules["pygame"].Surface(*data["format"]),
    _fill_surface,
)


def _split_table(table: Any) -> Parts:
    """An index, a series or a data frame, as its columns' arrays."""
    name = type(table).__name__
    if name == "DataFrame":
        return [name], [table.index, table.columns, *(one.array for _, one in table.items())]
    if name == "Series":
        return [name], [table.index, table.name, table.array]
    if name == "RangeIndex":
        return [name], [range(table.start, table.stop, table.step), table.name]
    if name.endswith("Index"):
        return ["Index"], [table.array, table.name, getattr(table, "freqstr", None)]
    is_numpys = name == "NumpyExtensionArray" or isinstance(table.dtype, np.dtype)
    return ["array", None if is_numpys else str(table.dtype)], [table.to_numpy(copy=True)]


def _make_table(_: Any, data: list[Any], items: list[Any]) -> Any:
    pandas, name = sys.modules["pandas"], data[0]
    if name == "DataFrame":
        columns = {at: pandas.Series(one, dtype=one.dtype) for at, one in enumerate(items[2:])}
        return pandas.DataFrame(columns).set_axis(items[0]).set_axis(items[1], axis=1)
    if name == "Series":
        return pandas.Series(items[2], items[0], items[2].dtype, items[1])
    if name == "array":
        return pandas.array(items[0], data[1] or items[0].dtype)
    if items[2:] and items[2]:
        return pandas.DatetimeIndex(items[0], items[2], name=items[1])
    return pandas.Index(items[0], getattr(items[0], "dtype", None), name=items[1])


def _make_tensor(_: Any, data: list[bool], items: list[Any]) -> Any:
    torch = sys.modules["torch"]
    tensor = torch.from_numpy(items[0])
    return torch.nn.Parameter(tensor, data[1]) if data[0] else tensor.requires_grad_(data[1])


_TABLES = {"DataFrame", "Series", "Index", "RangeIndex", "DatetimeIndex", "NumpyExtensionArray"}
_TABLES |= {"StringArray", "ArrowStringArray", "DatetimeArray"}
_TABLE = define("pandas", (), _split_table, _make_table, reads_items=True)
_TENSOR = define(
    "tensor",
    (),
    lambda one: ([type(one).__name__ == "Parameter", one.requires_grad], [one.detach().numpy()]),
    _make_tensor,
    reads_items=True,
)


def kind_of(value: Any) -> Kind | None:
    package, name = str(type(value).__module__).partition(".")[0], type(value).__name__
    if isinstance(value, np.dtype | np.generic):
        return DTYPE if isinstance(value, np.dtype) else SCALAR
    if package == "pygame" and name == "Surface":
        return SURFACE if value.get_parent() is None and value.get_bitsize() > 8 else None
    if package == "torch" and name in ("Tensor", "Parameter"):
        is_alone = value.storage_offset() == 0 and value.nbytes == value.untyped_storage().nbytes()
        return _TENSOR if value.is_cpu and is_alone else None
    if package == "pandas" and name in _TABLES:
        return _TABLE
    return PYGAME if package == "pygame" and name in PYGAME_NUMBERS else None
