"""A real local Ray instance."""

import pickle
import signal
import socket
from dataclasses import asdict
from pathlib import Path

import psutil
import pytest
import ray
from ray._common.usage import usage_lib

from embedscore import BERTScorer, CorrectnessScorer, FaithfulnessScorer, SemScorer
from embedscore.jobs.ray_actors import ActorPool, plain_errors
from embedscore.jobs.ray_runner import connected
from embedscore.metrics.base.metric import find_metric
from embedscore.ray import score_dataset
from embedscore.text.rows import CANDIDATE, REFERENCE
from tests.support.checkpoints import write_classifier
from tests.support.helpers import Run, assert_close, finish, refused, sentences, start, write_rows

pytestmark = pytest.mark.filterwarnings("ignore")


def rows(count, words=6):
    sides = zip(sentences(count, 0, words), sentences(count, 1), strict=True)
    return [{"n": n, "candidate": c, "reference": [r, "cat"]} for n, (c, r) in enumerate(sides)]


def sides(data):
    return [row["candidate"] for row in data], [row["reference"] for row in data]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Without this file, Ray asks the cloud metadata addresses where it runs.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        ours = ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=2 * 10**8)
        yield ours.address_info["gcs_address"]
        ray.shutdown()


def test_idf_is_over_the_whole_data_set(cluster, bert):
    data = rows(200)
    scored = score_dataset(ray.data.from_items(data), model=bert, layer=2, idf=True, batch_size=16)
    found = sorted(scored.take_all(), key=lambda row: row["n"])
    expected = BERTScorer(bert, layer=2, idf=True).score(*sides(data))
    assert_close([row["f1"] for row in found], expected.f1)
    assert {row["signature"] for row in found} == {expected.signature}


def test_every_row_once_when_actors_are_killed(cluster, bert):
    data, found, killed = rows(6000, 100), [], 0
    dataset = ray.data.from_items(data, override_num_blocks=60)
    for batch in score_dataset(dataset, "semscore", bert, batch_size=100).iter_batches(
        batch_size=None
    ):
        found += zip(batch["n"], batch["similarity"], strict=True)
        if not killed:
            for process in psutil.Process().children(recursive=True):
                if process.is_running() and "(_Score)" in " ".join(process.cmdline()):
                    process.send_signal(signal.SIGKILL)
                    killed += 1
            seen_then = len(found)
    numbers, values = zip(*sorted(found), strict=True)
    assert killed and seen_then < len(data) / 2 and numbers == tuple(range(len(data)))
    assert_close(values, SemScorer(bert).score(*sides(data)).similarity)


def test_questions_sources_and_claims(cluster, tmp_path):
    model = write_classifier(tmp_path)
    data = [row | {"q": "it sat?", "source": row["reference"]} for row in rows(20)]
    data[3]["candidate"] = ""

    def scored(metric, **columns):
        found = score_dataset(ray.data.from_items(data), metric, model, batch_size=1, **columns)
        return sorted(found.take_all(), key=lambda row: row["n"])

    expected = CorrectnessScorer(model).score(*sides(data), ["it sat?"] * 20).correctness
    found = scored("correctness", question_column="q")
    assert_close([row["correctness"] for row in found], expected)
    claims = FaithfulnessScorer(model).score(*sides(data)).claims
    for row, its in zip(scored("faithfulness"), claims, strict=True):
        assert list(row["claims"]) == [pytest.approx(asdict(claim), abs=1e-6) for claim in its]


def test_faults_show_before_any_scoring(cluster, bert):
    dataset = ray.data.from_items(rows(3))
    with refused("no column 'answer'"):
        score_dataset(dataset, model=bert, candidate_column="answer")
    with refused("has no layer 9"):
        score_dataset(dataset, model=bert, layer=9)


def test_the_command(cluster, bert, cli):
    write_rows("pairs.jsonl", [*rows(600), {"candidate": "cat " * 200, "reference": "a"}])
    flags = f"score pairs.jsonl --model {bert} --layer 2 --format jsonl"

    def on_ray(more):
        return Run(*finish(start("-m", "embedscore", *f"{flags} {more} --ray {cluster}".split())))

    expected, found = cli(f"{flags} --idf").rows, on_ray("--idf").rows
    assert_close(
        *(
            [row.pop(k) for row in each for k in ("precision", "recall", "f1")]
            for each in (found, expected)
        )
    )
    assert found == expected
    failed = on_ray("--overflow error -o out.jsonl")
    assert failed.refuses("has 202 tokens") and "Traceback" not in failed.err, failed
    assert not Path("out.jsonl").exists()


def test_a_closed_port_is_refused(cli):
    write_rows("pairs.jsonl", rows(1))
    with socket.socket() as closed:
        closed.bind(("", 0))
        failed = cli(f"score pairs.jsonl --ray 127.0.0.1:{closed.getsockname()[1]}")
    assert failed.refuses("Cannot reach Ray at '127.0.0.1:"), failed


class Deadly:
    """Unpickled on an actor in place of a scorer, it ends the process at each batch."""

    def __reduce__(self):
        return eval, ("type('S', (), {'score': property(lambda _: __import__('os')._exit(1))})()",)


def test_an_actor_that_always_dies_stops_the_job(cluster, bert):
    pool = ActorPool(find_metric("semscore"), {"model": bert}, None, actors=1, batch_size=8)
    pool._made = pool._made._replace(pickled=pickle.dumps(Deadly()))
    names = {CANDIDATE: "candidate", REFERENCE: "reference"}
    with refused("died again and again"), plain_errors():
        pool.score(ray.data.from_items(rows(3)), names).take_all()


def test_a_local_instance_has_no_reason_to_ask_the_clouds(monkeypatch, tmp_path):
    """Ray's own code decides, with a stub in place of its requests. No instance starts."""
    asked, real = [], str(tmp_path)

    def init(_, runtime_env, **__):
        usage_lib.get_cluster_config_to_report(str(Path.home() / "ray_bootstrap_config.yaml"))
        assert runtime_env["env_vars"] == {"HOME": real}

    monkeypatch.setenv("HOME", real)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: asked.append(1))
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    with connected("local"):
        assert (asked, str(Path.home())) == ([], real)
    init("local", {"env_vars": {"HOME": real}})
    assert asked == [1]
