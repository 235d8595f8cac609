from embedscore import BERTScorer, SemScorer
from embedscore.backends.base import BACKENDS, Placed
from embedscore.backends.cpu.backend import CpuBackend
from tests.support.helpers import assert_close, on_cases


class Sealed:
    """Vectors that no code outside their back end can use."""

    def __init__(self, array):
        self.array = array
        self.nbytes = array.nbytes

    def __len__(self):
        return len(self.array)

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        return Sealed(self.array[rows])


def unsealing(method):
    def opened(value):
        if isinstance(value, Placed):
            return value._replace(rows=value.rows.array)
        return value.array if isinstance(value, Sealed) else value

    return lambda self, *given, **named: method(self, *map(opened, given), **named)


class SealedBackend(CpuBackend):
    encode = unsealing(CpuBackend.encode)
    pool = unsealing(CpuBackend.pool)
    gather = unsealing(CpuBackend.gather)
    blend = unsealing(CpuBackend.blend)
    match = unsealing(CpuBackend.match)
    similarities = unsealing(CpuBackend.similarities)

    def allocate(self, rows, pooling=None):
        return Sealed(super().allocate(rows, pooling))


def test_a_new_back_end_keeps_its_vectors_to_itself(bert, request):
    BACKENDS.add("sealed", SealedBackend)
    request.addfinalizer(lambda: BACKENDS.remove("sealed"))
    for kind, settings in ((BERTScorer, {"layer": 2}), (SemScorer, {})):
        expected = on_cases(kind(bert, overflow="window", **settings))
        scorer = kind(bert, device="sealed", overflow="window", **settings)
        assert "|provider:sealed|" in scorer.signature
        for _ in ("encoded", "from the cache"):
            assert_close(on_cases(scorer), expected)
