"""`embedscore generate`."""

import os
from argparse import Namespace
from collections.abc import Mapping, Sequence

from embedscore.chat import Answer
from embedscore.cli import paths, tables
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import EmbedScoreError, printable
from embedscore.files.cells import ID
from embedscore.files.output import open_output
from embedscore.jobs.generation import PROMPT, Asking, answer_file, read_tasks

_IN_REQUEST = ("max_tokens", "temperature", "seed")


def run(arguments: Namespace) -> int:
    paths.check_files(arguments)
    flags = vars(arguments)
    asking = Asking(
        endpoint=arguments.endpoint,
        api_key=_key(arguments),
        concurrency=arguments.concurrency,
        retries=arguments.retries,
        timeout=arguments.timeout,
        request={name: flags[name] for name in _IN_REQUEST if flags[name] is not None},
    )
    tasks = read_tasks(
        arguments.pairs,
        paths.reading_of(arguments),
        PROMPT.named(arguments.prompt_field),
        ID.named(arguments.id_field),
        arguments.system_prompt,
    )
    answers = answer_file(tasks, arguments.model, asking, arguments.output, TERMINAL)
    _summarise(answers, arguments)
    errors = [answer.error for its in answers.values() for answer in its if answer.error]
    if errors:
        TERMINAL.tell(
            f"{len(errors)} requests failed. Repeat the command to ask only those again. The "
            f"first: {printable(errors[0])}"
        )
    return 1 if errors else 0


def _key(arguments: Namespace) -> str | None:
    key = os.environ.get(arguments.api_key_env or "OPENAI_API_KEY")
    if arguments.api_key_env and not key:
        raise EmbedScoreError("The variable that --api-key-env names is not set. Export it.")
    return key


def _summarise(answers: Mapping[str, Sequence[Answer]], arguments: Namespace) -> None:
    models = [
        {
            "name": model,
            "answered": sum(answer.text is not None for answer in its),
            "failed": sum(answer.text is None for answer in its),
            "cut_short": sum(answer.finish_reason == "length" for answer in its),
        }
        for model, its in answers.items()
    ]
    with open_output(None) as stream:
        if arguments.format == "json":
            stream.write(tables.as_json({"file": str(arguments.output), "models": models}))
        else:
            rows = [list(map(str, each.values())) for each in models]
            stream.write(tables.table([["model", "answered", "failed", "cut short"], *rows]))
