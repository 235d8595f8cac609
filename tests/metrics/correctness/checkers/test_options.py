from tests.support.verdicts import rows, table

CITY = "Which is in Peru?\nA. Quito\nB. Lima\nC. Lima, Ohio\nD. A town in Chile\nPick one."
SUM = "What is 1/4 + 1/4? (A) 0.25 (B) 0.5 (C) 1 (D) 2"

test_options = table(
    rows(
        "B",
        [
            *("B", "b", "(B)", "B.", "**B**", "B) Lima", "Lima", "It is Lima.", "Option B"),
            *(r"\boxed{\text{(B)}}", "I think the answer is (b).", "B, not C", "Answer: B. Lima"),
            "The answer is B. Option A is wrong, as Quito is in Ecuador.",
            "B\n\nQuito lies in Ecuador. A town in Chile is not in Peru.",
            "B is correct, as A and C lie elsewhere.",
            "A) Quito - no. C) Lima, Ohio - no.\n\nSo, B.",
            "A city in Peru is needed. So B is correct.",
        ],
        [
            *("C", "Quito", "Lima, Ohio", "B or C", "A, B, C, D", "Not B", "B. Quito", "BC", "B/C"),
            *("Lima or Quito", "The answer is B. It might also be C.", CITY, "A town in Chile"),
        ],
        ["The capital of Peru"],
        question=CITY,
    ),
    rows(
        r"1 + 0 = 1. So it is \boxed{The answer is (B) 1.}",
        ["1"],
        ["0"],
        question="?\n- (A) 0\n- (B) 1\n- (C) 2",
    ),
    rows("Lima", ["B", "The answer is (B)."], ["A"], question=CITY),
    rows("B. Lima", ["B", "lima"], ["C"], question=CITY),
    rows("B", ["0.5", r"\boxed{\frac{1}{2}}", "(B) 0.5"], ["0.25", "3", "(B) 1"], question=SUM),
    rows("BD", ["B, D", "D and B", "【答案】BD"], ["B", "BCD", "B or D"], question=CITY),
    rows(
        "C", ["故选C。", "答案：Ｃ"], ["故选D。"], question="哪个对（ ）\nA．甲 B．乙 C．丙 D．丁"
    ),
    rows("A", ["A.", "The answer is A.", "A is right."], ["D", "A, B, C, D"], ["A good question."]),
    rows("I", ["The answer is (I)."], ["I think it is C."]),
)
