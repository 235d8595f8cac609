"""Files of saved scores, with no model."""

import warnings

from embedscore.cli.main import main
from tests.support.helpers import Run, words_of, write_rows


def saved_rows(scores, **columns):
    """BERTScore's, with recall a tenth below the others."""
    return [
        {
            **{"line": index + 1, "precision": score, "recall": score and score - 0.1, "f1": score},
            **{"truncated": False, "empty": False, "signature": "metric:bertscore|model:m"},
            **{name: cells[index] for name, cells in columns.items()},
        }
        for index, score in enumerate(scores)
    ]


def save(path, scores, **columns):
    write_rows(path, saved_rows(scores, **columns))
    return path


def command(line, capsys):
    capsys.readouterr()
    with warnings.catch_warnings(action="always"):
        try:
            code = main(words_of(line))
        except SystemExit as stop:
            code = stop.code
    return Run(code, *capsys.readouterr())
