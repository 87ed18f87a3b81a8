"""Write the transitive closures of WordNet's nouns and mammals, and WordNet's licence.

    python scripts/wordnet_closure.py /usr/share/wordnet wordnet

The first folder holds WordNet 3.0's `data.noun` and `index.noun` (Debian: `wordnet-base`).
"""

import argparse
import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

HYPERNYM_POINTERS = {"@", "@i"}  # Kinds and instances.
SHUFFLE_SEED = 1


def records(path: Path) -> Iterator[list[str]]:
    """The fields of each line below the licence, which is indented."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line.startswith(" "):
            yield line.partition("|")[0].split()


def licence(path: Path) -> str:
    """The notice at the top of a database file, without its line numbers."""
    lines = path.read_text(encoding="utf-8").splitlines()
    notice = [line.strip().partition(" ")[2].strip() for line in lines if line.startswith(" ")]
    return "\n".join(notice) + "\n"


def read_synsets(folder: Path) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """Each synset's direct hypernyms, and each word's synsets. A synset's first word names it."""
    senses = {fields[0]: fields[-int(fields[2]) :] for fields in records(folder / "index.noun")}
    names, parents = {}, {}
    for fields in records(folder / "data.noun"):
        offset, word = fields[0], fields[4].lower()
        names[offset] = f"{word}.n.{senses[word].index(offset) + 1:02d}"
        pointers = fields[5 + 2 * int(fields[3], 16) :]
        parents[offset] = [
            target
            for symbol, target in zip(pointers[::4], pointers[1::4], strict=True)
            if symbol in HYPERNYM_POINTERS
        ]
    hypernyms = {names[child]: [names[parent] for parent in parents[child]] for child in parents}
    return hypernyms, {word: [names[offset] for offset in senses[word]] for word in senses}


def closure(hypernyms: dict[str, list[str]]) -> list[tuple[str, str]]:
    @cache
    def ancestors(name: str) -> frozenset[str]:
        return frozenset(hypernyms[name]).union(*map(ancestors, hypernyms[name]))

    return sorted((name, ancestor) for name in hypernyms for ancestor in ancestors(name))


def subtree(pairs: list[tuple[str, str]], root: str) -> list[tuple[str, str]]:
    members = {root} | {name for name, ancestor in pairs if ancestor == root}
    return [pair for pair in pairs if members.issuperset(pair)]


def write_shuffled(pairs: list[tuple[str, str]], path: Path) -> None:
    lines = [f"{name}\t{ancestor}\n" for name, ancestor in pairs]
    random.Random(SHUFFLE_SEED).shuffle(lines)
    path.write_text("".join(lines), encoding="utf-8", newline="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--senses", type=Path, help="also list each word's synsets here")
    arguments = parser.parse_args()
    hypernyms, senses = read_synsets(arguments.database)
    if arguments.senses:
        lines = (f"{word}\t{name}\n" for word in senses for name in senses[word])
        arguments.senses.write_text("".join(lines), encoding="utf-8")
    nouns = closure(hypernyms)
    write_shuffled(nouns, arguments.output / "noun_closure.tsv")
    write_shuffled(subtree(nouns, "mammal.n.01"), arguments.output / "mammal_closure.tsv")
    notice = licence(arguments.database / "data.noun")
    (arguments.output / "LICENSE").write_text(notice, encoding="utf-8")


if __name__ == "__main__":
    main()
