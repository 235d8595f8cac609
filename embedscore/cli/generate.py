"""`embedscore generate`."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from embedscore.analysis.generation import Answer, as_messages, generate
from embedscore.analysis.marks import printable
from embedscore.bundle import digest
from embedscore.cli import common, tables
from embedscore.errors import EmbedScoreError
from embedscore.files.cells import ID, label, optional_column
from embedscore.files.columns import CANDIDATE, REFERENCE, Role
from embedscore.files.journal import Journal, open_journal
from embedscore.files.read import Fields, others_of, text_of, texts_of
from embedscore.files.tables import read_table
from embedscore.files.write import renamed
from embedscore.web import Endpoint

_PROMPT = Role("prompt", "prompt|instruction|question|query|input|message", "--prompt-field")
_OURS = ("id", "system", "candidate", "error", "finish_reason", "request")


class _Task(NamedTuple):
    id: Any
    messages: list[Any]
    others: dict[str, Any]


def run(arguments: Namespace) -> int:
    common.check_files(arguments)
    output, key = arguments.output, os.environ.get(arguments.api_key_env or "OPENAI_API_KEY")
    if output is None or (output.exists() and not output.is_file()):
        raise EmbedScoreError("The answers need a file, so that none is asked for twice. Name one.")
    if arguments.api_key_env and not key:
        raise EmbedScoreError("The variable that --api-key-env names is not set. Export it.")
    Endpoint(arguments.endpoint, "", key, arguments.timeout)  # checks both before any file is made
    tasks = _tasks(arguments)
    body = {
        k: v
        for k in ("max_tokens", "temperature", "seed")
        if (v := getattr(arguments, k)) is not None
    }
    requests = {
        model: {digest([model, str(task.id), task.messages, body]): task for task in tasks}
        for model in arguments.model
    }
    with open_journal(output) as journal:
        answers = _earlier(output, {name for each in requests.values() for name in each})
        journal.begin({"input": "answers by request"}, resume=True)
        answers |= {name: Answer(**fields) for name, fields in journal.results()}
        for model, its in requests.items():
            waiting = {name: task for name, task in its.items() if name not in answers}
            answers |= _ask(model, waiting, journal, arguments, api_key=key, **body)
        with common.open_output(output) as stream:
            for model, its in requests.items():
                for name, task in its.items():
                    stream.write(json.dumps(_row(model, name, task, answers[name])) + "\n")
    return _summarise(
        {model: [answers[n] for n in its] for model, its in requests.items()}, arguments
    )


def _tasks(arguments: Namespace) -> list[_Task]:
    file, role = arguments.pairs, _PROMPT.named(arguments.prompt_field)
    fields, tasks = Fields(file, [role]), dict[str, _Task]()
    lead = [{"role": "system", "content": arguments.system_prompt}] * bool(arguments.system_prompt)
    for entry in read_table(file, [role], common.reading_of(arguments)):
        [[name]], place, row = fields.columns(entry), fields.place(entry), entry.fields
        prompt = (
            row[name] if isinstance(row[name], list) else text_of(row[name], f"{place}: {name}")
        )
        column = optional_column(ID.named(arguments.id_field), list(row), file)
        others = others_of(row, [])
        id_ = others.pop(column) if column else len(tasks) + 1
        if (key := label(id_, f"{place}: {column}")) in tasks:
            raise EmbedScoreError(f"{place} repeats the id {key!r}. Give each prompt its own.")
        if (names := REFERENCE.matches(row)) and len(set(map(REFERENCE.stem, names))) == 1:
            texts = texts_of(row, names, place)  # now, so that a fault shows before any request
            others = {k: v for k, v in others.items() if k not in names}
            others["reference"] = texts if len(texts) > 1 else texts[0]
        new = renamed(others, [*_OURS, *CANDIDATE.matches(others)])
        others = {new[k]: v for k, v in others.items()}
        tasks[key] = _Task(id_, lead + as_messages(prompt, f"{place}: {name}"), others)
    if not tasks:
        raise EmbedScoreError(f"There are no prompts in {file}. Give at least one.")
    return list(tasks.values())


def _earlier(output: Path, wanted: set[str]) -> dict[str, Answer]:
    """The answers that the file already holds. None of them may be lost."""
    try:
        lines = output.read_bytes().splitlines() if output.exists() else []
        answers = {
            row["request"]: Answer(text=row["candidate"], finish_reason=row.get("finish_reason"))
            for row in map(json.loads, filter(bytes.strip, lines))
            if row["candidate"] is not None
        }
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise EmbedScoreError(
            f"{output} is there, and is not as generate writes it. Choose another name."
        ) from error
    if lost := answers.keys() - wanted:
        raise EmbedScoreError(
            f"{output} holds {len(lost)} answers to other prompts, models or settings, which this "
            "run would drop. Include those, or choose another name."
        )
    return answers


def _ask(
    model: str, tasks: dict[str, _Task], journal: Journal, arguments: Namespace, **options: Any
) -> dict[str, Answer]:
    names = list(tasks)
    options |= {k: getattr(arguments, k) for k in ("endpoint", "concurrency", "retries", "timeout")}
    with tqdm(desc=model, total=len(names), unit="answer", leave=False, disable=None) as bar:

        def keep(index: int, answer: Answer) -> None:
            if answer.text is not None:
                journal.add([[names[index], asdict(answer)]])
            bar.update()

        found = generate(
            [t.messages for t in tasks.values()], model=model, on_answer=keep, **options
        )
    return dict(zip(names, found, strict=True))


def _row(model: str, request: str, task: _Task, answer: Answer) -> dict[str, Any]:
    row = {"id": task.id, "system": model, "candidate": answer.text, **task.others}
    outcome = {"error": answer.error} if answer.error else {"finish_reason": answer.finish_reason}
    return row | outcome | {"request": request}


def _summarise(answers: dict[str, list[Answer]], arguments: Namespace) -> int:
    def counts(its: Iterable[Answer]) -> dict[str, int]:
        kinds = [(a.text is not None, a.text is None, a.finish_reason == "length") for a in its]
        return dict(
            zip(
                ("answered", "failed", "cut_short"), map(sum, zip(*kinds, strict=True)), strict=True
            )
        )

    models = [{"name": model, **counts(its)} for model, its in answers.items()]
    with common.open_output(None) as stream:
        if arguments.format == "json":
            stream.write(tables.as_json({"file": str(arguments.output), "models": models}))
        else:
            rows = [list(map(str, each.values())) for each in models]
            stream.write(tables.table([["model", "answered", "failed", "cut short"], *rows]))
    if errors := [answer.error for its in answers.values() for answer in its if answer.error]:
        print(
            f"{len(errors)} requests failed. Repeat the command to ask only those again. The "
            f"first: {printable(errors[0])}",
            file=sys.stderr,
        )
    return int(bool(errors))
