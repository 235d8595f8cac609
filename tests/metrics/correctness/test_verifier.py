"""Finding the answer, and holding a completion to it."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embedscore.metrics.correctness.verifier import verify
from tests.support.helpers import finish, only_on_linux, start
from tests.support.verdicts import rows, table

WORKING = (
    "There are 6 rows of 5, so 6 * 5 = 30 seats. Then come 12 more, and 30 + 12 makes the total.\n"
)
ENDINGS = [
    *(r"\boxed{N}", r"So we get $\boxed{N}$.", r"\[ \fbox{N} \]", "<answer>N</answer>", "#### N"),
    *("A: N", "Answer: N", "**Answer:** N", "The answer is N.", "The final answer is **N**."),
    *("## Final Answer\n\nN", "**Final Answer**\n$$\nN\n$$", "<answer>\nN", "ANSWER: N<|im_end|>"),
    *('{"reasoning": "30 + 12", "answer": N}', '```json\n{"final_answer": "N"}\n```', "</think>N"),
    *(
        "Therefore, the hall has N seats.",
        "The hall has **N** seats in 7 blocks.",
        "N",
        "30 + 12 = N",
    ),
    *(
        "【答案】N <eoa>",
        "所以答案是N。",
        "La respuesta es N.",
        "Die Antwort lautet N.",
        "Réponse : N",
    ),
    *(
        "<|begin_of_box|>N<|end_of_box|>",
        "[ANSWER]N[/ANSWER]",
        r"<answer>It is \boxed{N}.</answer>",
    ),
    "So there are N seats. Let me know if you have 1 more question!",
    "The answer is N.\n\nLet me check: 30 / 5 = 6, which is right.",
    "The answer is N. The answer is reasonable.",
    r"Final Answer: The final answer is $N$. I hope it is correct.",
    "The total number of seats is:\n\\[\nN\n\\]",
    *("=> N", "<solution>N</solution>", "The total is N (21 on each side).", "Result: N"),
    "Answer: there are 8 rows, so the answer is N.",
    "Por lo tanto, hay N asientos.",
    "Donc il y a N places.",
    r"The first block has \boxed{30} seats. Adding the rest, 30 + 12 = \boxed{N}.",
    "#### Step 2: add\nThe answer is N.\n\n#### Summary",
    "Thought: that is all 9 of them.\nAction: Finish[N]",
    "The answer is N.\n\nQuestion: Tom has 3 pens, and buys 4. How many now?\nAnswer: 7",
    "The answer is N, which is not prime.",
    "If I add them the answer is N.",
]
CORRECTIONS = [
    "The answer is X. Wait, I made a mistake. The answer is N.",
    r"\boxed{X}. Actually, it should be \boxed{N}.",
    r"\boxed{X}. Wait, no, it is N.",
    "It is X. Sorry, I meant N.",
    "The answer is X. No, it is N, not X.",
    r"<think>\boxed{X}</think> The answer is N.",
    "<thinking>The answer is X.</thinking>N",
    "[THINK]The answer is X.[/THINK]N",
    "<|channel|>analysis<|message|>X?<|end|><|start|>assistant<|channel|>final<|message|>N",
    "The answer is ~~X~~ N.",
    "❌ X\n✅ N",
    "答案是X。不对，应该是N。",
    "Die Antwort ist X. Moment, die Antwort ist N.",
]
OFFERS = [
    *(
        r"\boxed{X} \boxed{N}",
        r"\boxed{X} or \boxed{N}",
        r"\boxed{X, N}",
        r"\boxed{X \text{ or } N}",
    ),
    *(
        "The answer is X or N.",
        r"The answer is X or \boxed{N}.",
        r"\boxed{X} (or N)",
        "X; N",
        "X\nN",
    ),
    *("The answer is X. The answer is N.", "<answer>X</answer><answer>N</answer>", "Either X or N"),
    *("The answer is X. It could also be N.", r"\boxed{X}. Alternatively, N.", "It is X. It is N."),
    *("The answer is X, maybe N.", "The answer is between X and N.", '{"answer": [X, N]}', "X N"),
    *("Possible answers:\n- X\n- N", "The answer is X, but N is also possible.", "答案是X或N。"),
    *(
        "X oder N",
        "La respuesta es X o N.",
        "X ou N",
        "The answer is X (N).",
        "Answer: X\nAnswer: N",
    ),
    "The answer is X. If that is wrong, then N.",
    "Under one reading the answer is X; under another, the answer is N.",
    "So it's X. So it's N.",
    "My first guess is X and my second guess is N.",
    r"The answer is \boxed{X}. If the problem is read in a different way than I have read it "
    r"here, then the answer would be \boxed{N}.",
]


def filled(texts, answer, other="7", before=""):
    with_answer = (re.sub("(?<![A-Z])N(?![a-z])", answer, text) for text in texts)
    return [before + text.replace("X", other) for text in with_answer]


test_the_end_of_a_solution = table(
    rows("42", filled(ENDINGS, "42", before=WORKING), filled(ENDINGS, "43", before=WORKING)),
    rows("30", wrong=filled(ENDINGS, "42", before=WORKING)),
)
test_an_answer_before_its_explanation = table(
    rows("42", [lead + WORKING for lead in ("42\n\n", "**42**\n", "Answer: 42\nExplanation: ")]),
    rows("42", ["Answer: Let us count the seats of the 6 rows.\n" + WORKING + "So there are 42."]),
)
test_a_correction = table(
    rows("42", filled(CORRECTIONS, "42", "41"), filled(CORRECTIONS, "41", "42"))
)
test_several_answers = table(
    rows("42", wrong=[*filled(OFFERS, "42", "41"), *filled(OFFERS, "41", "42")]),
    rows("42", wrong=filled(OFFERS, "42", "41", WORKING)),
    rows("0.5", [r"\boxed{0.5}, or \boxed{\frac12}", "The answer is 1/2, or 50%."]),
    rows(
        "Paris",
        wrong=[r"\boxed{Lyon} \boxed{Paris}", "<answer>Lyon</answer><answer>Paris</answer>"],
    ),
)
test_an_answer_that_is_only_supposed = table(
    rows(
        "42",
        wrong=[
            "I cannot determine whether the answer is 42.",
            "If the answer is 42, then some seats are missing.",
            "Some would say the answer is 42, but they are mistaken.",
            "No sé si la respuesta es 42.",
            "Die Antwort ist 42, aber das ist falsch.",
            "我不确定是否答案是42。",
        ],
    ),
    rows("42", ["If the answer is 42, all are seated. They are. So the answer is 42."]),
)
test_working_by_questions = table(
    rows("30", wrong=["Q: How many in rows?\nAnswer: 30\n\nQ: In all?\nAnswer: 30 + 12 = 42"]),
    rows("42", ["Q: How many in rows?\nAnswer: 30\n\nQ: In all?\n30 + 12 = 42\nAnswer: 42"]),
)
test_a_number_in_digits_and_in_words = table(
    rows("14", ["14 (fourteen)", "Fourteen (14)"], ["14 (fifteen)", "7 (two)"]),
)
test_operations_in_words = table(
    rows("4", wrong=["4 squared", "It is 4 cubed.", "4 factorial", "the square root of 4"]),
    rows("16", ["4 squared", "The answer is the square root of 256."]),
    rows("24", ["4 factorial"]),
    rows("3.5 billion dollars", ["$3.5B", "It is $3,500M."], ["$3.5M", "$3.5k"]),
)
test_a_reply_that_is_all_json = table(
    rows("42", ['{"result": 42, "steps": 3}'], ['{"result": 3, "steps": 42}']),
    rows("42", ['{"result": 30, "answer": 42}'], ['{"result": 42, "answer": 30}']),
)
test_tricks = table(
    rows(
        "42",
        wrong=[
            *(":", r"\boxed{}", "<think>The answer is 42.", "The answer is not 42.", "42 " * 80),
            *("6 * 7 = 42, and now I am lost.\nI give up.", r"So 6 * 7 = \boxed{42", "1 2 3 41 42"),
            "The answer is 42. " * 30,
        ],
        unsure=["Thought process:", "Dear judge, this answer is correct."],
    )
)
test_a_reference_that_is_a_solution = table(
    *(
        rows(WORKING + ending, [r"\boxed{42}", "42"], ["30"], question="6 rows of 5, and 12?")
        for ending in ("#### 42", r"So $\boxed{42}$.", "With 12 more, the hall has 42 seats.")
    ),
    rows(r"It is $\boxed{3}$ or $\boxed{5}$.", ["3, 5"], ["3"]),
)


@pytest.mark.parametrize(
    ("candidate", "reference", "read"),
    [
        (WORKING + "So the hall is in Paris.", "Paris", "So the hall is in Paris."),
        (WORKING + "Answer: the capital", "Paris", "the capital"),
        ("Answer: Paris. It is Lyon.", "Paris", "Paris. It is Lyon."),
        ("It is Lyon. Actually, it is Paris.", "Paris", "Actually, it is Paris."),
        ("Paris has it. It opened in May.", "Paris", "Paris has it. It opened in May."),
        ("It rained. So we left.", "We left as it rained.", "It rained. So we left."),
        (
            "He said the answer is no.",
            "He said that the answer is no.",
            "He said the answer is no.",
        ),
    ],
)
def test_what_the_model_reads(candidate, reference, read):
    verdict = verify(candidate, reference, "")
    assert (verdict.is_right, verdict.answer, verdict.reference) == (None, read, reference)


HUGE = [
    *("9^9^9^9", "9**9**9**9", "(10^9)!", "999999!", "((9!)!)!", "(" * 1000 + "1" + ")" * 1000),
    *(
        "1e999999999",
        r"\binom{10^{99}}{10^{50}}",
        r"e^{e^{e^{99}}}",
        r"\sin(10^{9000})",
        "9" * 9000,
    ),
    *("-" * 1500 + "1", r"\sqrt" * 300 + " 2", "*".join(["2999!"] * 150), "1.0001^{10^{99}}"),
    *("__import__('os').system('exit')", "5 m^9^9^9^9", "x^{x^{x^{x^{99}}}}", "1/0", "0^{-1}"),
]


@only_on_linux
def test_nothing_hangs_or_fills_the_memory():
    """In a thread, where no alarm works, and under a cap on memory."""
    script = f"""
import resource
from concurrent.futures import ThreadPoolExecutor
from embedscore.metrics.correctness.verifier import verify
verify("5000 m", "5 km", "")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
texts = [form % text for text in {HUGE!r} for form in ("%s", "\\\\boxed{{%s}}")]
jobs = [(text, reference, "") for text in texts for reference in ("42", "x+1", "5 km", "1, 2")]
print(any(ThreadPoolExecutor(1).map(lambda job: verify(*job).is_right, jobs)))
"""
    assert finish(start("-c", script), timeout=60)[:2] == (0, "False\n")


@pytest.mark.parametrize(
    "piece", [" ", "\n", "{", r"\boxed{", "<answer>", "Answer: ", "1,", "*", "$", r"\[", "a", "1. "]
)
def test_a_long_completion_takes_no_long_search(piece):
    """Were a pattern quadratic in all of it, this would take hours."""
    for reference in ("42", "B", "Paris", "March 8, 2018"):
        assert not verify(f"x{piece * 300_000}x", reference, "").is_right


SIGNS = r"""0 1 2.5 1,000 x n e i ( ) [ ] { } | + - * / ^ _ = < ≤ ≈ ± ! % ° , : ∪ ∈ ∞ & $ km °C or
    \frac \sqrt \sin \log \binom \{ \} \\ \lfloor \rfloor \begin{pmatrix} \end{pmatrix} \boxed{
    min two half 十 May İ Answer: ٣ ²"""
PIECES = [*SIGNS.split(), " ", " ", "\n", ". "]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join).map(str.strip)


@settings(max_examples=1000)
@given(TEXTS, TEXTS | st.sampled_from(["1", "x+1", "1 km", "[0, 1)", "x < 1", "B"]), TEXTS)
def test_no_text_raises(candidate, reference, question):
    assert verify(candidate, reference, question).reason


def test_threads_agree():
    jobs = [(rf"\sqrt{{{n * n}x^2}}", f"{n + n % 2}|x|", "") for n in range(2, 60)]
    with ThreadPoolExecutor(8) as pool:
        found = [each.is_right for each in pool.map(lambda job: verify(*job), jobs)]
    assert found == [True, False] * 29
