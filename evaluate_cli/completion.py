"""`evaluate --completion`: a script for bash or zsh that completes all four commands.

It lists the flags, so that a Tab starts no Python, and it knows that they take one dash or two.
"""

import shlex
from collections.abc import Iterator
from importlib.metadata import distribution

import click

from embedgraph.console.options import SWITCH

SCRIPT = """\
[ -z "${ZSH_VERSION-}" ] || { autoload -U bashcompinit && bashcompinit; }
_embedgraph() {
    local command=${COMP_WORDS[0]##*/} word=${COMP_WORDS[COMP_CWORD]}
    local flag=${COMP_WORDS[COMP_CWORD-1]} dashes= flags= words=
    # bash makes three words of -flag=value.
    [ "$word" != = ] || word=
    [ "$flag" != = ] || flag=${COMP_WORDS[COMP_CWORD-2]}
    case "$command ${COMP_WORDS[1]}" in
        %(subcommands)s) [ "$COMP_CWORD" = 1 ] || command="$command ${COMP_WORDS[1]}" ;;
    esac
    case $flag in --*) flag=${flag#-} ;; esac
    case "$command $flag" in
%(values)s
        *)
            case $command in
%(flags)s
            esac
            case $word in --*) dashes=-- ;; -?*) dashes=- ;; esac
            [ "$COMP_CWORD" = 1 ] || words=
            for flag in $flags; do words="$words $dashes$flag"; done ;;
    esac
    compopt +o default 2> /dev/null
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _embedgraph %(commands)s"""


def _commands() -> Iterator[tuple[str, click.Command]]:
    for entry in distribution("embedgraph").entry_points.select(group="console_scripts"):
        command = entry.load()
        yield entry.name, command
        for name, subcommand in _subcommands(command).items():
            yield f"{entry.name} {name}", subcommand


def _subcommands(command: click.Command) -> dict[str, click.Command]:
    return dict(command.commands) if isinstance(command, click.Group) else {}


def _value_action(option: click.Option) -> str:
    if isinstance(option.type, click.Path):
        return "COMPREPLY=(); return"  # The shell then offers files.
    choices = ("0", "1") if option.type is SWITCH else getattr(option.type, "choices", ())
    return f"words={shlex.quote(' '.join(choices))}"


def completion_script() -> str:
    commands = dict(_commands())
    values = []
    flags = []
    for name, command in commands.items():
        names = []
        for option in command.get_params(click.Context(command, **command.context_settings)):
            spellings = [spelling.lstrip("-") for spelling in option.opts]
            names += spellings
            if isinstance(option, click.Option) and not option.is_flag:
                patterns = "|".join(f"'{name} -{spelling}'" for spelling in spellings)
                values.append(f"        {patterns}) {_value_action(option)} ;;")
        dashes = "--" if command.params[0].opts[0].startswith("--") else "-"
        words = " ".join(_subcommands(command))
        action = f"dashes={dashes} words='{words}' flags='{' '.join(names)}'"
        flags.append(f"                '{name}') {action} ;;")
    return SCRIPT % {
        "commands": " ".join(name for name in commands if " " not in name),
        "subcommands": "|".join(f"'{name}'" for name in commands if " " in name),
        "values": "\n".join(values),
        "flags": "\n".join(flags),
    }
