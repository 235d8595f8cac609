"""Asks models for answers to a file of prompts, and never for one twice."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from embedscore.engine.progress import SILENT, Reporter
from embedscore.errors import EmbedScoreError, warn
from embedscore.files.columns.cell_text import others_of, text_of, texts_of
from embedscore.files.columns.finder import FieldFinder
from embedscore.files.columns.roles import CANDIDATE, REFERENCE, Cells, Role
from embedscore.files.formats.tables import ReadOptions, read_table
from embedscore.files.reading.metadata import label, optional_column
from embedscore.files.writing.output import is_plain_file, open_output
from embedscore.files.writing.row_writer import renamed
from embedscore.jobs.journal import Job, Journal, open_journal
from embedscore.remote.chat import Answer, as_messages, generate
from embedscore.remote.endpoint import Endpoint
from embedscore.support.checksums import digest

PROMPT = Role("prompt", "prompt|instruction|question|query|input|message", "--prompt-field")
_OURS = ("id", "system", "candidate", "error", "finish_reason", "request")


class Prompt(NamedTuple):
    id: object
    messages: list[Any]
    others: Cells  # the row's other columns, which pass through


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestOptions:
    """Whom to ask, and how. The fields are those of `chat.generate`."""

    endpoint: str
    api_key: str | None = field(default=None, repr=False)
    concurrency: int = 4
    retries: int = 5
    timeout: float = 300
    strip_reasoning: bool = True
    request: Mapping[str, object] = field(default_factory=dict)  # such as max_tokens

    def __post_init__(self) -> None:
        Endpoint(self.endpoint, "", self.api_key, self.timeout)  # checks both before any work


def read_tasks(
    file: str, reading: ReadOptions, prompt: Role, id_: Role, system_prompt: str | None = None
) -> list[Prompt]:
    fields = FieldFinder(file, [prompt])
    lead = [{"role": "system", "content": system_prompt}] if system_prompt else []
    tasks: dict[str, Prompt] = {}
    for entry in read_table(file, [prompt], reading):
        [[name]] = fields.columns(entry)
        place = fields.place(entry)
        row = entry.fields
        asked = row[name] if isinstance(row[name], list) else text_of(row[name], f"{place}: {name}")
        column = optional_column(id_, list(row), file)
        others = others_of(row, [])
        its_id = others.pop(column) if column else len(tasks) + 1
        key = label(its_id, f"{place}: {column}")
        if key in tasks:
            raise EmbedScoreError(f"{place} repeats the id {key!r}. Give each prompt its own.")
        messages = lead + as_messages(asked, f"{place}: {name}")
        tasks[key] = Prompt(its_id, messages, _passed_on(row, others, place))
    if not tasks:
        raise EmbedScoreError(f"There are no prompts in {file}. Give at least one.")
    return list(tasks.values())


def _passed_on(row: Cells, others: Cells, place: str) -> Cells:
    """The other columns, under names that `score` and `compare` will read rightly."""
    names = REFERENCE.matches(row)
    if len(set(map(REFERENCE.stem, names))) == 1:
        texts = texts_of(row, names, place)  # now, so that a fault shows before any request
        others = {name: value for name, value in others.items() if name not in names}
        others["reference"] = texts if len(texts) > 1 else texts[0]
    new_names = renamed(others, [*_OURS, *CANDIDATE.matches(others)])
    return {new_names[name]: value for name, value in others.items()}


def answer_file(
    tasks: Sequence[Prompt],
    models: Sequence[str],
    options: RequestOptions,
    output: Path | None,
    reporter: Reporter = SILENT,
) -> dict[str, list[Answer]]:
    """Write each model's answers as JSON Lines. Those in `output` or its journal are kept."""
    if output is None or not is_plain_file(output):
        raise EmbedScoreError("The answers need a file, so that none is asked for twice. Name one.")
    body = dict(options.request)
    source = digest(Endpoint(options.endpoint, "", None, 0).address.removesuffix("/v1"))[:8]
    requests = {
        model: {f"{digest([model, str(t.id), t.messages, body])}@{source}": t for t in tasks}
        for model in models
    }
    with open_journal(output, Job("answers by request", is_ordered=False)) as journal:
        wanted = {name for its in requests.values() for name in its}
        answers = _earlier(output, source)
        journal.resume(lambda _: True)  # each answer names its request, and is checked alone
        answers |= _from(source, dict(filter(None, map(_journalled, journal.results()))), output)
        _check_none_lost(answers.keys() - wanted, source, output)
        for model, its in requests.items():
            waiting = {name: task for name, task in its.items() if name not in answers}
            answers |= _ask(model, waiting, options, journal, reporter)
        with open_output(output) as stream:
            for model, its in requests.items():
                for name, task in its.items():
                    stream.write(json.dumps(_row(model, name, task, answers[name])) + "\n")
    return {model: [answers[name] for name in its] for model, its in requests.items()}


def _journalled(result: object) -> tuple[str, Answer] | None:
    match result:
        case [str(request), {"text": str(text), "finish_reason": str() | None as reason}]:
            return request, Answer(text=text, finish_reason=reason)
    return None


def _earlier(output: Path, source: str) -> dict[str, Answer]:
    """The answers that the file already holds."""
    try:
        lines = output.read_bytes().splitlines() if output.exists() else []
        answers = {
            row["request"]: Answer(text=row["candidate"], finish_reason=row.get("finish_reason"))
            for row in map(json.loads, filter(bytes.strip, lines))
            if row["candidate"] is not None
        }
        if not all(isinstance(answer.text, str) for answer in answers.values()):
            raise TypeError("an answer is no text")
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise EmbedScoreError(
            f"{output} is there, and is not as generate writes it. Choose another name."
        ) from error
    return _from(source, answers, output)


def _from(source: str, answers: dict[str, Answer], output: Path) -> dict[str, Answer]:
    """A stored answer that names no endpoint is taken to be from this one."""
    if not all("@" in name for name in answers):
        warn(f"{output} has answers that note no endpoint. To ask anew, choose another name.")
    return {name if "@" in name else f"{name}@{source}": each for name, each in answers.items()}


def _check_none_lost(lost: set[str], source: str, output: Path) -> None:
    if lost:
        is_from_here = all(name.endswith(source) for name in lost)
        what = "to other prompts, models or settings" if is_from_here else "from another endpoint"
        raise EmbedScoreError(
            f"{output} holds {len(lost)} answers {what}, which this run would drop. Include those, "
            "or choose another name."
        )


def _ask(
    model: str,
    tasks: Mapping[str, Prompt],
    options: RequestOptions,
    journal: Journal,
    reporter: Reporter,
) -> dict[str, Answer]:
    names = list(tasks)
    keywords = asdict(options)
    request = keywords.pop("request")
    with reporter.progress(model, "answers", len(names)) as advance:

        def keep(index: int, answer: Answer) -> None:
            if answer.text is not None:
                journal.add([[names[index], asdict(answer)]])
            advance(1)

        chats = [task.messages for task in tasks.values()]
        found = generate(chats, model=model, on_answer=keep, **keywords, **request)
    return dict(zip(names, found, strict=True))


def _row(model: str, request: str, task: Prompt, answer: Answer) -> Cells:
    row = {"id": task.id, "system": model, "candidate": answer.text, **task.others}
    outcome = {"error": answer.error} if answer.error else {"finish_reason": answer.finish_reason}
    return row | outcome | {"request": request}
