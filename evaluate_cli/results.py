"""How the subcommands print their scores."""

import json
from typing import Any

from embedgraph.console.command import print_results


def print_scores(scores: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_results(json.dumps(scores))
        return
    shown = {
        key: f"{value:.4f}" if isinstance(value, float) else value for key, value in scores.items()
    }
    print_results("\n".join(f"{key + ':':24} {value}" for key, value in shown.items()))
