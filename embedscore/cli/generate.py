"""`embedscore generate`."""

import os
import warnings
from argparse import Namespace
from collections.abc import Mapping, Sequence

from embedscore.chat import USUAL_KEY_VARIABLE, Answer, is_meant_for_the_usual_key, key_for
from embedscore.cli import paths
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import printable
from embedscore.files import layout
from embedscore.files.cells import ID
from embedscore.files.output import open_output
from embedscore.jobs.generation import PROMPT, Asking, answer_file, read_tasks
from embedscore.web import Endpoint

_IN_REQUEST = ("max_tokens", "max_completion_tokens", "temperature", "seed")


def run(arguments: Namespace) -> int:
    paths.check_files(arguments)
    flags = vars(arguments)
    asking = Asking(
        endpoint=arguments.endpoint,
        api_key=_key(arguments),
        concurrency=arguments.concurrency,
        retries=arguments.retries,
        timeout=arguments.timeout,
        strip_reasoning=arguments.strip_reasoning,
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
    if arguments.no_api_key:
        return None
    if arguments.api_key_env:
        return key_for(arguments.endpoint, arguments.api_key_env)
    key = os.environ.get(USUAL_KEY_VARIABLE)
    target = Endpoint(arguments.endpoint, "", key, arguments.timeout)
    if key and not is_meant_for_the_usual_key(arguments.endpoint):
        warnings.warn(
            f"{USUAL_KEY_VARIABLE} goes to {target.host}, which is neither OpenAI nor this "
            "machine. --no-api-key sends no key, and --api-key-env NAME sends the one that you "
            "name.",
            stacklevel=1,
        )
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
            stream.write(layout.as_json({"file": str(arguments.output), "models": models}))
        else:
            rows = [list(map(str, each.values())) for each in models]
            stream.write(layout.table([["model", "answered", "failed", "cut short"], *rows]))
