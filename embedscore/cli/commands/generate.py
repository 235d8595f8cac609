"""`embedscore generate`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from embedscore.cli import flags, inputs, outputs
from embedscore.cli.terminal import TERMINAL
from embedscore.errors import printable
from embedscore.files.reading.metadata import ID
from embedscore.files.writing import formatting
from embedscore.files.writing.output import open_output
from embedscore.jobs.generation import PROMPT, RequestOptions, answer_file, read_tasks
from embedscore.remote.chat import Answer, key_for

_IN_REQUEST = ("max_tokens", "max_completion_tokens", "temperature", "seed")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("pairs", metavar="PROMPTS", help="a table with a prompt column; the others pass through")
    add("--endpoint", required=True, metavar="URL", help="such as http://127.0.0.1:8000/v1")
    add("--model", required=True, action="append", help="a model there; may be repeated")
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="JSON Lines to write")
    add("--format", choices=("table", "json"), default="table", help="of the summary")
    add("--resume", action="store_true", help="always on: no answer in FILE is asked for again")
    text = "keep only what follows a <think> block"
    add("--strip-reasoning", action=BooleanOptionalAction, default=True, help=text)
    group = parser.add_argument_group("requests")
    add = group.add_argument
    keys = group.add_mutually_exclusive_group()
    text = "the variable with the key (default: OPENAI_API_KEY, for OpenAI or OPENAI_BASE_URL only)"
    keys.add_argument("--api-key-env", metavar="NAME", help=text)
    keys.add_argument("--no-api-key", action="store_true", help="send none")
    add("--system-prompt", metavar="TEXT")
    add("--max-tokens", type=flags.positive, metavar="N", help="(default: the server's)")
    text = "in place of --max-tokens, as OpenAI's newer models require"
    add("--max-completion-tokens", type=flags.positive, metavar="N", help=text)
    add("--temperature", type=flags.finite, help="(default: the server's)")
    add("--seed", type=int)
    add("--concurrency", type=flags.positive, default=4, metavar="N", help="(default: 4)")
    add("--retries", type=int, default=5, metavar="N", help="(default: 5)")
    add("--timeout", type=flags.positive, default=300, metavar="SECONDS", help="(default: 300)")
    flags.fields(parser, "prompt", "id")


def run(arguments: Namespace) -> int:
    outputs.check_files(arguments)
    flags = vars(arguments)
    options = RequestOptions(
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
        inputs.reading_of(arguments),
        PROMPT.named(arguments.prompt_field),
        ID.named(arguments.id_field),
        arguments.system_prompt,
    )
    answers = answer_file(tasks, arguments.model, options, arguments.output, TERMINAL)
    _summarise(answers, arguments)
    errors = [answer.error for its in answers.values() for answer in its if answer.error]
    if errors:
        TERMINAL.tell(
            f"{len(errors)} requests failed. Repeat the command to ask only those again. The "
            f"first: {printable(errors[0])}"
        )
    return 1 if errors else 0


def _key(arguments: Namespace) -> str | None:
    return None if arguments.no_api_key else key_for(arguments.endpoint, arguments.api_key_env)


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
            stream.write(formatting.as_json({"file": str(arguments.output), "models": models}))
        else:
            rows = [list(map(str, each.values())) for each in models]
            stream.write(formatting.table([["model", "answered", "failed", "cut short"], *rows]))
