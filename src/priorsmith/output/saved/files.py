"""Writing and reading a saved file, which holds one record."""

import os
from pathlib import Path
from typing import Any, Literal

import msgspec

from ...bayes.normal_sample import NormalInverseGamma
from ...bayes.wishart import NormalInverseWishart
from ...distributions import Distribution, as_distribution
from ...distributions.joint import JointPrior
from ...distributions.multivariate import Multivariate
from ...errors import InputError
from ...estimation.fitted import FittedPrior
from ...estimation.multivariate.fitted import FittedVectors
from ...io.atomic import atomic_path
from .distributions import DistributionRecord
from .fits import FitRecord
from .joint import JointRecord
from .records import Record
from .vectors import VectorRecord

VERSION = 2  # which adds to version 1, and changes nothing in it
MOST_BYTES = 1 << 30


class _Header(msgspec.Struct):
    format: Literal["priorsmith"]
    version: int


class _File(Record):
    format: str
    version: int
    distribution: DistributionRecord | None = None
    fit: FitRecord | None = None
    vectors: VectorRecord | None = None
    joint: JointRecord | None = None


def save(prior: Any, path: str | os.PathLike[str]) -> None:
    """Write a prior as JSON, whole or not at all.

    Parameters
    ----------
    prior
        A distribution, a joint prior or a fit. A fit's rows are not written.
    path
        The file to write, or to replace.

    Examples
    --------
    >>> ps.save(ps.Beta(2, 8), "prior.json")
    >>> print(ps.load("prior.json").mean())
    0.2
    """
    record = _File("priorsmith", VERSION)
    match prior := prior.learnt if hasattr(prior, "learnt") else prior:
        case Multivariate() | FittedVectors():
            record.vectors = VectorRecord.of(prior)
        case FittedPrior():
            record.fit = FitRecord.of(prior)
        case JointPrior():
            record.joint = JointRecord.of(prior)
        case NormalInverseGamma() | NormalInverseWishart():
            record.distribution = DistributionRecord.of(prior)
        case _:
            record.distribution = DistributionRecord.of(as_distribution(prior, arrays=True))
    text = msgspec.json.encode(record)
    if len(text) > MOST_BYTES:
        raise InputError(f"cannot write {path}: a saved prior may take {MOST_BYTES >> 20} MB")
    with atomic_path(path) as temporary:
        temporary.write_bytes((msgspec.json.format(text) if len(text) < 4000 else text) + b"\n")


def load(path: str | os.PathLike[str]) -> Distribution | FittedPrior | JointPrior:
    """Read what `save` wrote. The file is checked throughout, and no code in it is run.

    Parameters
    ----------
    path
        A file from this release or an earlier one.

    Returns
    -------
    Distribution, FittedPrior or JointPrior
        The prior that was saved; of a fit, what it learnt, ready for `apply`.

    Examples
    --------
    >>> ps.save(ps.Beta(2, 8), "prior.json")
    >>> ps.apply(ps.load("prior.json"), ps.Proportions([0, 6], trials=10)).posterior.mean()
    array([0.1, 0.4])
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            small = os.fstat(file.fileno()).st_size <= MOST_BYTES
            text = file.read(MOST_BYTES + 1) if small else b""
        if not small or len(text) > MOST_BYTES:
            raise InputError(f"it is over the limit of {MOST_BYTES >> 20} MB for a saved prior")
        text = text.removeprefix(b"\xef\xbb\xbf")
        version = msgspec.json.decode(text, type=_Header).version
        if version not in range(1, VERSION + 1):
            raise InputError(
                f"its format is version {version}; this release reads versions up to {VERSION}"
            )
        record = msgspec.json.decode(text, type=_File)
        held = [
            own for own in (record.distribution, record.fit, record.vectors, record.joint) if own
        ]
        if len(held) != 1:
            raise InputError("it must hold either a distribution or a fit")
        return held[0].restored()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except (msgspec.DecodeError, ValueError, TypeError, IndexError, RecursionError) as error:
        raise InputError(f"cannot load {path}: it is not a valid saved prior ({error})") from None
