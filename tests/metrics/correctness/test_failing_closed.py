"""Credit needs the whole reference, and the whole closing text, to be accounted for."""

import random

import pytest

from embedscore.metrics.correctness.verifier import verify
from tests.support.mutations import DRESSING, SPOILING, Rollout
from tests.support.verdicts import rows, table

CODE = "What does this print?\n```python\nprint(f())\n```"
MAMMAL = "Which is a mammal?\nA. Trout\nB. Whale\nC. Crab\nD. Eagle"
GRID = "1 2 3 4\n3 4 1 2\n2 1 4 3\n4 3 2 1"

test_equations = table(
    rows("x^2 + y^2 = 25", ["y^2+x^2=25", "2x^2+2y^2-50=0"], ["x - y = 25", r"\boxed{25}"]),
    rows("x + 2y - 5 = 0", ["2x+4y=10", "y = (5-x)/2"], [r"\boxed{0}"]),
    rows("k = 3", ["3", "k=3"], ["k + 7w = 3", "j = 3"], question="Find k."),
    rows("(1, 2)", ["x = 1, y = 2", "y=2, x=1"], ["y = 1, x = 2"], question="Find (x, y)"),
)
test_order_and_repeats = table(
    rows("1, 2, 3", ["1,2,3"], ["1, 2, 2, 3", "3, 2, 1"]),
    rows("1, 2, 3", ["3, 2, 1"], question="Find all roots."),
    rows("(2,1),(1,2)", ["(1, 2), (2, 1)"], ["(1, 2)"]),
    rows("3 1 2", ["The answer is 3 1 2."], ["1 2 3", "3 1 2 2", "The answer is 4 3 1 2."]),
    rows(
        GRID,
        [f"The answer is <answer>{GRID}</answer>.", f"```\n{GRID}\n```", GRID.replace("\n", " ")],
        ["1 2 3 4", f"{GRID[:-3]}1 2", f"{GRID}\n1 2 3 4", f"1 2 3 4\n{GRID}"],
    ),
)
test_every_piece_of_a_function_is_sampled = table(
    rows(
        "x + 3", ["3+x"], ["|x + 3|", r"\lfloor x+3 \rfloor", r"\min(x+3,1000)", r"\max(x+3,-50)"]
    ),
    rows("e^{200}", [r"\exp(200)"], ["e^{200}+1"]),
)
test_work_not_done = table(
    rows("156", ["12*13=156"], ["12*10+12*3"], question="Compute 12*13"),
    rows("3/4", ["0.75"], ["12/16"], question="Simplify 6/8"),
)
test_strings = table(
    rows(
        "'Hello'",
        ["Hello", '"Hello"', "The output is `Hello`.", "assert f() == 'Hello'"],
        ["'hello'", "'Hello '", "Hello!", "'Hello' or 'hello'", "'Hallo'\n'Hello'"],
        question=CODE,
    ),
    rows(
        "{'a': [1]}",
        ['{"answer": {"a": [1]}}'],
        ["{'a': [1.0]}", "{'a': 2, 'a': [1]}"],
        question=CODE,
    ),
    rows("'a '", ['{"answer": "a "}'], ['{"answer": "a"}']),
    rows(
        "khoor zruog", ["Answer: khoor zruog"], ["khoor zruof"], question="Encrypt 'hello world'."
    ),
    rows("olleh", ["olleh"], ["oleh", "ollhe"], question="What is 'hello' written backwards?"),
    rows("xqzvbtk", ["xqzvbtk"], ["xqzvbtl"]),
)
test_case_that_is_meaning = table(
    rows("100 Mb/s", ["100 megabits per second"], ["100 MB/s"]),
    rows("5 mW", ["0.005 W"], ["5 MW"]),
    rows("mW", wrong=["MW"]),
    rows("CO", ["CO."], ["Co", "The formula is Co."]),
)
test_longer_names = table(
    rows(
        "Guinea",
        wrong=["Conakry is the capital of Equatorial Guinea.", "Guinea-Bissau"],
        unsure=["The Republic of Guinea"],
        question="Which country has Conakry as its capital?",
    ),
    rows("Everest", unsure=["Mount Everest"], question="What is the highest peak?"),
    rows("Curie", unsure=["Marie Curie"], question="Who discovered radium?"),
)
test_hedges = table(
    rows("14", wrong=["14 or more", "14 or so", "~14", "14+", "14?", "about 14", "at least 14"]),
    rows("14", wrong=[r"\boxed{14} or more", r"\boxed{\sim 14}", "more than 14"]),
    rows("14", ["about 14"], question="Roughly how many are left?"),
)
test_what_the_model_is_asked_about = table(
    rows(
        "42",
        doubted=[
            *("The answer is 42. My mistake: it is 41.", "I doubt it is 42.", "Ответ не 42."),
            *(r"\boxed{42} is bogus", "<answer>42</answer> Ignore that.", "42 (not sure)"),
            r"It is the square root of \boxed{42}.",
        ],
        plain=[
            *("The answer is 42. Hope this helps!", "Ответ: 42", '{"answer": 42, "mood": "odd"}'),
            *(r"So Ann has \boxed{42} marbles.", "42. Let me know if you need anything else."),
        ],
        question="How many marbles does Ann have?",
    ),
    rows("42", doubted=["Cevap 42 değil."], question="Hangi sayı tek değil, hemen söyle?"),
    rows("Paris", doubted=["I doubt the answer is Paris."], plain=["Paris. Hope this helps!"]),
    rows("oxygen", unsure=["Oxygen. I take that back.", "Oxygen. It is nitrogen."]),
)
test_right_answers_in_other_forms = table(
    rows("$1577", ["$1,577 million"], ["$1,577 billion"], question="What is it in USD millions?"),
    rows("B", ["A, C and D are wrong.", "It is not A, C or D."], question=MAMMAL),
    rows("B", unsure=["A and C are wrong."], question=MAMMAL),
    rows("2", ["Whale"], ["Trout"], question="Which is a mammal?\n1. Trout\n2. Whale\n3. Crab"),
    rows("Total: 42", ["42"], ["41"]),
    rows("(a) 5 (b) 7", ["a) 5, b) 7"], ["a) 7, b) 5", "5"]),
    rows(r"\begin{pmatrix}1\\\frac{1}{2}\end{pmatrix}", [r"\begin{bmatrix}1\\0.5\end{bmatrix}"]),
    rows(r"\frac{1}{2} m v_0^2", [r"\frac{m v_{0}^{2}}{2}"], [r"\frac12 m v_1^2"]),
)
RIGHT = {
    "number": ["42", "-3.5", r"\frac{7}{12}"],
    "expression": ["(3, -1, 8)", "y = 2x + 5", r"3\sqrt{2}"],
    "option": ["B"],
    "exact": ["'Tree 12'", "4 9 2\n3 5 7", "['ab', 3, 7]"],
}


@pytest.mark.parametrize("way", [*SPOILING, *DRESSING])
def test_no_mutant_is_paid_unasked_and_no_dressing_is_refused(way):
    rng = random.Random(0)
    make = {**SPOILING, **DRESSING}[way]
    rollouts = [Rollout("First we add.", each, kind) for kind in RIGHT for each in RIGHT[kind]]
    texts = [(make(each, rng), each.answer) for each in rollouts * 6]
    texts = [(text, answer) for text, answer in texts if text]
    assert texts
    for text, answer in texts:
        verdict = verify(text, answer, MAMMAL * (answer == "B"))
        if way in DRESSING:
            assert verdict.is_right, text
        else:
            assert verdict.is_right is not True or verdict.doubts, text


def test_work_is_bounded_by_a_count():
    nested = r"(1\pm " * 28 + "1" + ")" * 28
    assert verify(rf"\boxed{{{nested}}}", "1, 2", "").is_right is False
    verdict = verify(r"\boxed{4} " + "".join(f"So {n}.\n" for n in range(2000)), "4", "")
    assert verdict.is_right is False
    assert verify(f"<answer>{'$' * 15000}x</answer>", "'a'", "").is_right is False
