import os
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from embedscore import BERTScorer
from tests.support.cases import CANDIDATES, PAIRS
from tests.support.checkpoints import write_checkpoint
from tests.support.helpers import assert_close, finish, on_cases, refused, start, values


@pytest.mark.parametrize("threads", [2, 4])
def test_many_threads(make_scorer, scorer, threads):
    fresh, expected = make_scorer(threads=threads), values(scorer.score(*zip(*PAIRS, strict=True)))

    def one(index):
        candidate, reference = PAIRS[index % len(PAIRS)]
        return values(fresh.score([candidate], [reference]))

    with ThreadPoolExecutor(12) as pool:
        for index, result in enumerate(pool.map(one, range(10 * len(PAIRS)))):
            assert_close(result, expected[:, index % len(PAIRS)])


def test_a_pickle_is_small_and_scores_the_same(scorer):
    data = pickle.dumps(scorer)
    assert len(data) < 2000
    copy = pickle.loads(data)
    assert copy.signature == scorer.signature
    assert_close(on_cases(copy), on_cases(scorer))
    assert pickle.loads(data)._core.model is copy._core.model  # loaded once a process


def test_a_pickle_carries_its_table_and_baseline(bert):
    scorer = BERTScorer(bert, layer=1, idf=iter(CANDIDATES), rescale=iter([0.1, 0.2, 0.3]))
    assert_close(on_cases(pickle.loads(pickle.dumps(scorer))), on_cases(scorer))


def test_a_pickle_refuses_a_model_that_changed(make_scorer, own_bert):
    data = pickle.dumps(make_scorer(own_bert))
    write_checkpoint(own_bert, "bert", seed=1)
    with refused("has changed since"):
        pickle.loads(data)
    shutil.rmtree(own_bert)
    with refused("is missing"):
        pickle.loads(data)


FORKS = """
import multiprocessing, os, sys, threading
from embedscore import BERTScorer
scorer = BERTScorer(sys.argv[1], layer=2, threads=int(sys.argv[2]))
def f1(): return scorer.score(["the cat sat"], ["the dog ran"]).f1[0]
expected, done = f1(), threading.Event()
def busy():
    while not done.is_set(): f1()
threading.Thread(target=busy).start()
try:
    for index in range(6):
        if (pid := os.fork()) == 0:
            same = index % 2 or abs(f1() - expected) < 1e-6  # half never touch the scorer
            del scorer
            sys.exit(0 if same else 1)  # through the interpreter's whole shutdown
        assert os.waitpid(pid, 0)[1] == 0
finally:
    done.set()
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        scores = pool.apply(scorer.score, (["the cat sat"], ["the dog ran"]))
        assert abs(scores.f1[0] - expected) < 1e-6
print("done")
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.parametrize("threads", [2, 4])
def test_forks_while_another_thread_scores(bert, threads):
    code, out, err = finish(start("-c", FORKS, bert, threads))
    assert (code, out) == (0, "done\n"), err
