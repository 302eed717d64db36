"""A sampler's draws, however they are held, as an array for each parameter."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from math import prod
from operator import ge
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, counted
from ..numerics.arrays import FloatArray

if TYPE_CHECKING:
    from ..io.table import Table

# What samplers write beside the parameters, and the coordinates of our own joint priors.
_BOOKKEEPING = re.compile(r"\.?(chain|draw|iter|iteration)|lprior|.*__|.*_whitened")
_ROW_NUMBERS = {"", "index", "sample", "unnamed: 0"}  # in a table
_ELEMENT = re.compile(r"(.+?)(?:\[([\d, ]+)\]|((?:\.\d+)+))")
_DRAW_AXES = ("chain", "draw", "sample")  # in xarray
_FITS = ("get_samples", "stan_variables")  # the methods of NumPyro's and CmdStanPy's fits
Keys = NDArray[np.str_]  # the columns that hold a parameter, in an array of its shape


@dataclass(frozen=True)
class Draws:
    values: dict[str, FloatArray]  # each (draws, *the parameter's shape)
    weights: FloatArray | None
    labels: dict[str, list[str]]  # of each parameter's elements
    files: Sequence[Any] = ()  # that they were read from
    tables: "Sequence[Table]" = ()  # those of the files that are tables

    @property
    def remarks(self) -> list[str]:
        return list(dict.fromkeys(remark for table in self.tables for remark in table.remarks))

    @contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Let an error in one parameter's draws name it, and its file."""
        try:
            yield
        except InputError as error:
            blame = self.tables[0].error if len(self.tables) == 1 else InputError
            raise blame(error.problem, error.row, name) from None


def _is_path(data: object) -> bool:
    paths = data if isinstance(data, list | tuple) and data else [data]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def holds_draws(data: object) -> bool:
    """Whether it could be nothing but draws: a bare array, or xarray's or a sampler's object."""
    if isinstance(data, np.ndarray) or any(hasattr(type(data), name) for name in _FITS):
        return True
    return type(data).__module__.partition(".")[0] in ("arviz", "xarray")


def has_names(data: Any) -> bool:
    """Whether it holds draws by name. One number's DataArray counts as bare."""
    if hasattr(data, "dims") and not isinstance(data, Mapping):
        return not set(data.dims) <= set(_DRAW_AXES) and data.ndim > 1
    named = isinstance(data, Mapping) or hasattr(type(data), "columns")
    return named or _is_path(data) or (holds_draws(data) and not isinstance(data, np.ndarray))


def read_draws(
    data: Any, parameters: str | Iterable[str] | None = None, weights: Any = None, **reading: Any
) -> Draws:
    """The draws of the chosen parameters, or of all. `weights` are values, or name a column.

    `data` is a dict, a frame, xarray's or a sampler's own object, or files with a chain or more.
    """
    wanted = [parameters] if isinstance(parameters, str) else list(parameters or ())
    files = (data if isinstance(data, list | tuple) else [data]) if _is_path(data) else []
    sources = [_by_name(data, next(iter(wanted), "theta"))]
    if files:
        from ..io.sampler_output import read_sampler_output

        sources = [read_sampler_output(path, **reading) for path in files]
    also = [weights] if isinstance(weights, str) else []
    keys = [_chosen(source, wanted, also) for source in sources]
    chains = [*map(_arrays, sources, keys)]
    shapes = [{name: own.shape[1:] for name, own in chain.items()} for chain in chains]
    for path, own in zip(files, shapes, strict=False):
        if odd := sorted(own.items() ^ shapes[0].items()):
            raise InputError(f"{files[0]} and {path} differ in the parameter {odd[0][0]!r}")
    values = {name: np.concatenate([chain[name] for chain in chains]) for name in chains[0]}
    weights = values.pop(weights) if also else weights
    count = _common_length(values)
    for name, draws in values.items():
        _check_variation(name, draws)
    labels = {name: _labels(name, keys[0][name], own.shape[1:]) for name, own in values.items()}
    weights = None if weights is None else _checked_weights(weights, count)
    return Draws(values, weights, labels, files, [s for s in sources if hasattr(s, "numbers")])


def _by_name(data: Any, name: str) -> Any:
    """A frame or a mapping. A bare array takes this name."""
    for method in _FITS:
        data = getattr(data, method)() if hasattr(type(data), method) else data
    if hasattr(type(data), "columns"):
        return data.collect() if hasattr(type(data), "collect") else data
    if isinstance(data, Mapping):
        return data["posterior"] if holds_draws(data) and "posterior" in data else data
    return {getattr(data, "name", None) or name: data}


def _keys(source: Any) -> dict[str, Any]:
    return {
        str(key): key for key in getattr(source, "columns", getattr(source, "data_vars", source))
    }


def _labels(name: str, keys: Keys, shape: tuple[int, ...]) -> list[str]:
    if keys.shape and keys.shape == shape:
        return keys.ravel().tolist()
    return [f"{name}{list(index) or ''}" for index in np.ndindex(shape)]


def _checked_weights(weights: Any, count: int) -> FloatArray:
    values = _numbers("weights", weights).ravel()
    if len(values) != count or (values < 0).any() or not 0 < values.sum() < np.inf:
        raise InputError(f"weights are {count:,} numbers of at least 0, one a draw, and not all 0")
    return values


def _arrays(source: Any, chosen: dict[str, Keys]) -> dict[str, FloatArray]:
    """One source's parameters, with its chains end to end."""
    keys = _keys(source)
    if hasattr(source, "numbers") and chosen and len(source):
        from .structure.totals import totals_of

        first = str(next(iter(chosen.values())).flat[0])
        if (totals := totals_of(source, first)).any():
            raise source.error(
                "it looks like a total of the draws; delete it", int(totals.argmax())
            )

    def column(name: str) -> FloatArray:
        if hasattr(source, "numbers"):
            return _finite(name, source.numbers(name), source.error)
        return _finite(name, _draws_first(name, source[keys[name]]))

    columns = {name: column(name) for names in chosen.values() for name in names.ravel().tolist()}
    columns = columns if hasattr(source, "data_vars") else _chains_joined(columns)
    arrays = {}
    for name, names in chosen.items():
        own = [columns[key] for key in names.ravel().tolist()]
        if len({each.shape for each in own}) > 1:
            raise InputError(f"the elements of {name!r} differ in their number of draws")
        arrays[name] = np.stack(own, axis=1).reshape(len(own[0]), *names.shape, *own[0].shape[1:])
        if not names.shape and name not in keys:  # one element of an array, counted from 0
            index, shape = _element(name)[1], arrays[name].shape[1:]
            if len(index) > len(shape) or any(map(ge, index, shape)):
                raise InputError(f"there is no {name!r}: that array has shape {shape}")
            arrays[name] = np.moveaxis(arrays[name], 0, len(index))[index]
    return arrays


def _element(key: str) -> tuple[str, tuple[int, ...]]:
    """The array's name and the index in a key such as b[1,2] or b.1.2."""
    match = _ELEMENT.fullmatch(str(key))
    if match is None:
        return key, ()
    return match[1], tuple(map(int, re.findall(r"\d+", match[2] or match[3])))


def _chosen(source: Any, wanted: list[str], also: list[str]) -> dict[str, Keys]:
    keys = _keys(source)
    groups = _grouped(keys)
    if not wanted:
        others = _ROW_NUMBERS if hasattr(source, "columns") else set()
        if hasattr(source, "numbers"):
            words = (key for key in keys if source.sample(key) and not source.is_numeric(key))
            others = others | {key.lower() for key in words}
        kept = (name for name in groups if not _BOOKKEEPING.fullmatch(name.lower()))
        wanted = [name for name in kept if name.lower() not in others]
    known = {key: np.array(key) for key in keys} | groups
    for name in [*wanted, *also]:
        if name not in known and (whole := _element(name)[0]) in keys:
            known[name] = np.array(whole)
        if name not in known:
            close = get_close_matches(str(name), known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"They are of {', '.join(groups)}."
            raise InputError(f"there are no draws of {name!r}. {hint}")
    return {name: known[name] for name in [*wanted, *also]}


def _grouped(keys: Collection[str]) -> dict[str, Keys]:
    """Keys such as b[1], b[2] or b.1, b.2 are one array, if they fill it from 0 or from 1."""
    elements: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
    for key in keys:
        name, index = _element(key)
        name, index = (key, ()) if name in keys else (name, index)
        elements[name][index] = key
    groups = {}
    for name, own in elements.items():
        places = sorted(own)
        first, last = places[0], places[-1]
        shape = [high - low + 1 for low, high in zip(first, last, strict=False)]
        whole = {*first} <= {0, 1} and len(places) == prod(shape)
        if whole and places == [*product(*map(range, first, np.add(last, 1)))]:
            groups[name] = np.reshape([own[place] for place in places], shape)
        else:
            groups |= {key: np.array(key) for key in own.values()}
    return groups


def _draws_first(name: str, values: Any) -> FloatArray:
    """xarray says which axes count draws."""
    axes = [axis for axis in _DRAW_AXES if axis in getattr(values, "dims", ())]
    array = _numbers(name, values.transpose(*axes, ...) if axes else values)
    if not array.ndim:
        raise InputError(f"{name!r} is one number, where its draws should be")
    return array.reshape(-1, *array.shape[len(axes) :]) if len(axes) > 1 else array


def _chains_joined(arrays: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Arrays that all start (few, many) are (chains, draws): no prior rests on so few draws."""
    starts = [array.shape[:2] for array in arrays.values()]
    if not all(len(own) == 2 and own[0] == starts[0][0] < min(own[1], 65) for own in starts):
        return arrays
    return {name: array.reshape(-1, *array.shape[2:]) for name, array in arrays.items()}


def _numbers(name: str, values: Any) -> FloatArray:
    try:
        return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"the draws of {name!r} must be numbers, all of one shape") from None


def _finite(
    name: str, draws: FloatArray, error: Callable[..., InputError] | None = None
) -> FloatArray:
    if (bad := np.argwhere(~np.isfinite(draws))).size:
        fault = "missing" if np.isnan(draws[tuple(bad[0])]) else "infinite"
        if error:
            raise error(f"the draw is {fault}", int(bad[0, 0]), name)
        raise InputError(f"{name!r} has a draw that is {fault}, at index {bad[0].tolist()}")
    return draws


def _common_length(values: dict[str, FloatArray]) -> int:
    if not values:
        raise InputError("there are no parameters' draws here")
    (first, count), *others = ((name, len(own)) for name, own in values.items())
    for name, length in others:
        if length != count:
            raise InputError(
                f"{name!r} has {counted(length, 'draw')} and {first!r} has {count:,}: "
                "each parameter needs the same number, along its first axis"
            )
    return count


def _check_variation(name: str, draws: FloatArray) -> None:
    if not draws.size:
        raise InputError(f"{name!r} has no draws")
    leave_out = "Choose the other parameters, with parameters= or --column"
    flat = np.ptp(draws, axis=0) <= 1e-13 * np.abs(draws).max(axis=0)
    if flat.any():
        element = f" at index {np.argwhere(flat)[0].tolist()}" if flat.ndim else ""
        raise InputError(f"the draws of {name!r} are constant{element}. {leave_out}")
    distinct = 1 + (np.diff(np.sort(draws, axis=0), axis=0) > 0).sum(axis=0).min()
    if distinct < min(3, len(draws)):
        raise InputError(f"the draws of {name!r} take only two values. {leave_out}")
