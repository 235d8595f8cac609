import re

from tests.support.helpers import ROOT, finish, start


def test_the_example_trains_with_the_real_trl():
    code, out, err = finish(start(ROOT / "examples/grpo.py", 2), timeout=600)
    assert code == 0, err
    rewards = [float(value) for value in re.findall(r"mean reward (\S+)", out)]
    assert len(set(rewards)) == 2 and all(-1 < reward < 1 for reward in rewards)
