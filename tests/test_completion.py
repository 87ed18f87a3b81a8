"""Completion in a real bash, with a terminal and the Tab key."""

import os
import pty
import select
import shlex
import subprocess
from pathlib import Path

from conftest import run, write

# What is typed, and the line after a Tab.
CASES = {
    "poincare -dim": "poincare -dimension ",
    "poincare --dim": "poincare --dimension ",
    "poincare -graph edg": "poincare -graph edges.tsv ",
    "poincare --graph=edg": "poincare --graph=edges.tsv ",
    "poincare -dimension edg": "poincare -dimension edg",
    "poincare -graph 'my f": "poincare -graph 'my file.tsv' ",
    "poincare -verbose 1 -method h": "poincare -verbose 1 -method hierarchy ",
    "/opt/bin/line -rh": "/opt/bin/line -rho ",
    "line -output edg": "line -output edges.tsv ",
    "line -preset ": "line -preset quality ",
    "line -preset=": "line -preset=quality ",
    "rsfk-knn -metric=cos": "rsfk-knn -metric=cosine ",
    "rsfk-knn -output-n": "rsfk-knn -output-neighbors ",
    "evaluate pl": "evaluate plot ",
    "evaluate plot": "evaluate plot ",
    "evaluate --json pl": "evaluate --json pl",
    "evaluate -incl": "evaluate -include-map ",
    "evaluate plot --ra": "evaluate plot --radial-scale ",
    "evaluate plot --json --format s": "evaluate plot --json --format svg ",
    "evaluate links -metric d": "evaluate links -metric dot ",
}


def read_until(terminal, end):
    shown = b""
    while end not in shown:
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 4096)
    return shown.decode()


def test_tab_completes_flags_choices_files_and_subcommands():
    write("completion", run("evaluate --completion").stdout)
    write("edges.tsv", "")
    write("my file.tsv", "")
    # Ctrl-T records the line as it stands, and clears it.
    record = shlex.quote(r'"\C-t": echo "$READLINE_LINE" >> lines; READLINE_LINE=')
    write("rc", f'PS1=ready\neval "$(cat completion)"\nbind -x {record}\n')
    terminal, shell_side = pty.openpty()
    with subprocess.Popen(
        ["bash", "--noprofile", "--rcfile", "rc", "-i"],
        stdin=shell_side,
        stdout=shell_side,
        stderr=shell_side,
        start_new_session=True,
        env={"PATH": os.environ["PATH"], "TERM": "dumb", "HOME": ".", "INPUTRC": os.devnull},
    ) as shell:
        try:
            read_until(terminal, b"ready")
            os.write(terminal, "".join(f"{typed}\t\x14" for typed in CASES).encode())
            os.write(terminal, b"echo $((6 * 7))\n")
            read_until(terminal, b"42")
        finally:
            shell.kill()
            os.close(terminal)
            os.close(shell_side)
    assert dict(zip(CASES, Path("lines").read_text().splitlines(), strict=True)) == CASES
