"""Names that look the same, but whose bytes differ. They stay apart, so the user must be told."""

import logging

import numpy as np
import pyarrow.compute as pc

from embedgraph.files.arrow import Names, as_numpy
from embedgraph.files.tables.numerals import any_match

log = logging.getLogger(__name__)

# Accents and Hangul stored in parts, as on macOS; no-break spaces; full-width letters.
DISGUISES = r"[\x{300}-\x{36f}\x{1100}-\x{11ff}\x{3099}\x{309a}\x{a0}\x{202f}\x{ff01}-\x{ff5e}]"


def _plain(names: Names) -> Names:
    return pc.utf8_normalize(names, "NFKD")


def _spelt_out(name: Names) -> str:
    return ascii(name.as_py()[:70])


def warn_of_twins(path: str, names: Names) -> None:
    if not any_match(names.filter(pc.invert(pc.string_is_ascii(names))), DISGUISES):
        return
    plain = _plain(names)
    firsts = as_numpy(pc.index_in(plain, plain))
    if len(twins := np.flatnonzero(firsts != np.arange(len(names)))):
        log.warning(
            f"{path}: {len(twins)} names differ from another only in their Unicode form, such as "
            f"{_spelt_out(names[twins[0]])} and {_spelt_out(names[firsts[twins[0]]])}; they stay "
            "apart unless you spell them alike."
        )


def twin_hint(name: Names, others: Names) -> str:
    """Words for an error about one name that is not among the others. Often there are none."""
    (place,) = pc.index_in(_plain(name), _plain(others)).to_pylist()
    if place is None:
        return ""
    return f" ({_spelt_out(name[0])} is {_spelt_out(others[place])} in another Unicode form)"
