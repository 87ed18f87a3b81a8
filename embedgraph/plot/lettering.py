"""Shortening and cleaning names for a picture, and finding fonts that can draw them."""

import contextlib
import logging
import re
import unicodedata
from collections.abc import Iterable

from matplotlib import font_manager

log = logging.getLogger(__name__)

USUAL_FONT = "DejaVu Sans"  # It comes with matplotlib.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str, longest: int) -> str:
    """Return the text as one line of at most `longest` characters that is safe to draw.

    Control characters are replaced, because they would make an SVG file invalid. A long text loses
    its middle, because names such as URLs often differ only at the end.
    """
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", re.sub(r"\s", " ", text))


def fonts_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the font families needed to draw the texts, and the characters that no font has.

    The default font comes first, followed by installed fonts that supply characters it lacks.
    """
    missing = {letter for letter in "".join(texts) if unicodedata.category(letter) != "Cf"}
    missing -= _letters_in(font_manager.findfont(USUAL_FONT), missing)
    families = [USUAL_FONT]
    # Search the system, because matplotlib's cached list lacks fonts installed after its first run.
    for path in sorted(font_manager.findSystemFonts(), key=_plain_first) if missing else []:
        with contextlib.suppress(OSError, RuntimeError):  # Skip fonts that matplotlib cannot use.
            if found := _letters_in(path, missing):
                font_manager.fontManager.addfont(path)
                families.append(font_manager.get_font(path).family_name)
                missing -= found
        if not missing:
            break
    return families, missing


def _plain_first(path: str) -> tuple[bool, bool, str]:
    """Return a sort key for font files that puts regular sans-serif fonts first."""
    return "Sans" not in path, "Regular" not in path, path


def _letters_in(path: str, letters: set[str]) -> set[str]:
    """Return those of the `letters` that the font file at `path` can draw."""
    font = font_manager.get_font(path)
    return {letter for letter in letters if font.scalable and font.get_char_index(ord(letter))}
