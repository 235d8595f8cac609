from tests.support.verdicts import rows, table

test_numbers = table(
    rows(
        "42",
        ["42.0", "+42", "forty-two", "Forty two.", "$42", "42 apples", "42 m", "x = 42", "84/2"],
        ["43", "420", "-42", "4.2", "42.4", "42x", "42^2", r"\sqrt{42}", "42!", "42k", "±42"],
        ["сорок два"],
    ),
    rows("42", ["cuarenta y dos", "zweiundvierzig", "quarante-deux", "四十二", "４２"], ["四十三"]),
    rows("97", ["quatre-vingt-dix-sept"], ["quatre-vingt-sept"]),
    rows("-5", ["−5", "minus five", "negative 5", "$-5$", "-$5", "负五"], ["5", "five"]),
    rows(
        "1,500,000",
        ["1500000", "1.5 million", "1 500 000", "1.500.000", r"1{,}500{,}000", "1.5e6", "150万"],
        ["15 million", "1,500", "1.5"],
    ),
    rows("1500", ["1,500", "one thousand five hundred", "Die Antwort ist 1.500."], ["1.500"]),
    rows("1234.56", ["1.234,56", "1,234.56", "1234,56", r"\$1,234.56"], ["1234.65"]),
    rows("3,5", ["3.5", "7/2", "3 1/2", r"3\frac{1}{2}", "three and a half"], ["5,3", "35"]),
    rows("0.25", ["1/4", ".25", "25%", r"\frac14", "one quarter", "¼"], ["0.251", "2.5", "25"]),
    rows("25%", ["0.25", "25", "25 percent", r"25\%"], ["0.25%", "2.5%", "26%"]),
    rows("0.5", [r"\boxed{\frac{1}{2}}", r"\dfrac{2}{4}", "half", "0,5"], ["0.49", "0.54"]),
    rows("1/3", ["0.333", "0.33", r"0.\overline{3}", "33.3%"], ["0.3", "0.34", "0.334"]),
    rows("3.14", ["3.1416", r"\pi"], ["3.1", "3.15", "3"]),
    rows("3.14", ["3.140"], ["3.14159"], question="Round 3.14159 to two decimal places."),
    rows("6.02e23", [r"6.02 \times 10^{23}", "6.022×10²³"], ["6.02e22", "6.1e23"]),
    rows("100", ["100.00", "10^2", "10**2", "a hundred"], ["100.4", "99.99", "1000"]),
    rows("0", ["zero", "0.0", r"\sin(\pi)"], ["e^{-200}", "10^{-99}"]),
    rows(".15", ["0.15"], ["15"]),
    rows("025", ["25"]),
    rows("1/4", ["四分之一", "百分之二十五", "zero point two five"], ["三分之一"]),
    rows("12", ["12th", r"12^{\text{th}}", "a dozen"], ["21"]),
)

test_quantities = table(
    rows(
        "5 km",
        ["5000 m", "5km", "five kilometres", r"5\,\mathrm{km}", "5", "It is 5 km away.", "5000米"],
        ["5 miles", "5 m", "50 km", "5 kg", "5000", "5 km/h", "5 km^2", "5 Mm"],
    ),
    rows("3 kg", ["3 kilograms", "three kilos", "3000 g", "6.61 lb"], ["3 g", "3 lb"]),
    rows("10 m/s", ["36 km/h", "10 meters per second", r"10 \text{ m s}^{-1}"], ["10 m/s^2"]),
    rows(r"9.8 \text{ m/s}^2", ["9.8 m/s²", "980 cm/s^2"], ["9.8 m/s"]),
    rows("2 m^2", ["2 square meters", "20000 cm²"], ["2 m", "200 cm^2"]),
    rows("100 °C", ["212°F", "373.15 K", "100 degrees Celsius", r"100^\circ C"], ["100 °F"]),
    rows("90 minutes", ["1.5 hours", "90 min", "90 minutes, or 1.5 hours"], ["90 seconds"]),
    rows("90", ["The answer is 90 minutes (1.5 hours)."], ["90 minutes or 2 hours"]),
    rows("5 K", unsure=["5 kdegC"]),
    rows("3.5 hours", ["3 hours 30 minutes"], ["3 hours and 20 minutes"]),
    rows("$5", ["5 dollars", "5", "500 cents", "$5.00"], ["5 euros", "€5", "5 cents"]),
    rows("5 apples", ["5", "five apples"], ["6 apples", "6 pears"], ["5 pears"]),
    rows(r"7\pi \text{ cm}^2", [r"7\pi", "21.99 cm^2"], [r"7\pi \text{ m}^2"]),
)

test_expressions = table(
    rows(
        "x^2+2x+1",
        ["1+2x+x^2", "(x+1)^2", "x**2 + 2*x + 1", "x² + 2x + 1", "It is $x^2 + 2x + 1$ here."],
        ["x^2+2x", "(x-1)^2", "y^2+2y+1", "x^2+2x+1 or x^2"],
    ),
    rows(r"\frac{\sqrt{2}}{2}", [r"1/\sqrt2", "sqrt(2)/2", "0.707", "√2/2"], ["0.7", r"\sqrt{2}"]),
    rows(r"\frac{1}{2^{99}}", ["2^{-99}"], [r"\frac{1}{2^{98}}", "0"]),
    rows("2^{2009}-1", ["-1+2^{2009}"], ["2^{2009}", "2^{2009}+1"]),
    rows("|x|", [r"\sqrt{x^2}"], ["x"]),
    rows(r"\sin 2x", [r"2\sin x\cos x", "sin(2*x)"], [r"2\sin x"]),
    rows(r"\ln 8", [r"3\ln 2", r"\log_e 8"], [r"\log_2 8"]),
    rows(r"\log 100", ["2", r"2\ln 10"], ["10"]),
    rows("0", wrong=["-p(0)"]),
    rows("p-q", ["-q + p"], ["q - p"]),
    rows("3+4i", ["4i+3", "(2+i)^2"], ["3-4i", "5"]),
    rows(r"\binom{n}{2}", ["n(n-1)/2"], ["n(n+1)/2"]),
    rows(r"\frac{2\pi}{3}", [r"120^\circ", "120 degrees"], ["60°", "120"]),
    rows("2ab", ["2ba", "a*2*b"], ["2a+b"]),
    rows(r"\frac{1}{2}mv^2", ["m v^2 / 2", "0.5mv^2"], ["mv^2"]),
    rows(r"\sqrt[3]{-8}", ["-2"], ["2"]),
    rows(r"\infty", ["infinity", r"+\infty"], [r"-\infty", "0"]),
    rows("2:3", ["4:6", "2/3"], ["3:2"]),
    rows("1:2:3", ["2:4:6"], ["1:3:2"]),
)

test_equations_and_inequalities = table(
    rows("x = 2", ["2", "x=2", "2 = x"], ["y = 2", "2x + 1 = 5", "2x = 2", "x > 2", "x = ±2"]),
    rows("y = 2x + 1", ["2x - y + 1 = 0", "2x+1", "y - 1 = 2x"], ["y = 2x - 1", "x = 2y + 1"]),
    rows("x^2 - 4 = 0", ["x^2 = 4", "2x^2 - 8 = 0"], ["x^2 - 9 = 0", "x - 4 = 0", "0 = 0", "0"]),
    rows("f(n) = 2n", ["f(m) = 2m", "2n"], ["f(n) = 2", "2m"]),
    rows(
        "x > 2", ["2 < x", r"(2, \infty)", r"x \in (2, +\infty)"], ["x ≥ 2", "x < 2", "2x > 4", "2"]
    ),
    rows("x + y < 1", ["1 - y > x", "2x + 2y < 2"], ["x + y > 1", "x + y ≤ 1"]),
    rows(
        r"x < 1 \text{ or } x \geq 3",
        [
            r"(-\infty, 1) \cup [3, \infty)",
            "x >= 3 or x < 1",
            r"\{x \mid x < 1 \text{ or } x ≥ 3\}",
        ],
        ["x < 1", "1 < x ≤ 3", r"(-\infty, 1) \cup (3, \infty)"],
    ),
    rows(r"x \neq 1", [r"\mathbb{R} \setminus \{1\}", "(-∞,1) U (1,∞)"], ["x = 1"]),
    rows("x = 1, y = 2", ["y = 2 and x = 1", "(1, 2)", "(x, y) = (1, 2)"], ["x = 2, y = 1", "1"]),
    rows(r"x = \frac{\pi}{2} + k\pi, k \in \mathbb{Z}", [r"k\pi + \pi/2"], [r"k\pi"]),
)

test_collections = table(
    rows("[1, 4)", ["[1,4)", r"1 \le x < 4", "[1; 4["], ["[1, 4]", "(1, 4)", "[1, 5)", "1, 4"]),
    rows("(1, 2)", [r"\left(1, \frac{4}{2}\right)", "1, 2"], ["(2, 1)", r"\{1, 2\}", "(1, 2, 3)"]),
    rows("(2,251,252)", ["(2, 251, 252)"], ["2251252"]),
    rows(r"\{1, 2, 3\}", ["{3, 2, 1}", "1, 2 and 3", "1,2,3"], ["1, 2", "1, 2, 3, 4", "(1, 2, 3)"]),
    rows(
        "x = -2 or x = 2",
        [r"\pm 2", "2, -2", r"\boxed{2} and \boxed{-2}", "The roots are 2 and also -2."],
        ["2", r"\boxed{2}, \boxed{-2} or \boxed{3}", r"\boxed{3}, or else \boxed{2, -2}"],
    ),
    rows("7,4", ["7 goats and 4 kites", "7, 4"], ["7, 3"]),
    rows(r"\emptyset", ["no solution", r"\{\}"], ["0"]),
    rows(
        r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}",
        [r"\begin{bmatrix}1&2\\3&8/2\end{bmatrix}", "[[1, 2], [3, 4]]"],
        [r"\begin{pmatrix} 1 & 3 \\ 2 & 4 \end{pmatrix}", "[1, 2, 3, 4]"],
    ),
    rows(r"\begin{pmatrix} 1 \\ 7 \end{pmatrix}", ["(1, 7)"], ["(7, 1)"]),
)

test_the_questions_own_expression = table(
    rows(
        "12",
        ["12", "144/12 = 12", "144 divided by 12 is 12."],
        ["144/12", r"\boxed{\frac{144}{12}}", "(144/12) + 0", "x = 144/12", "What is 144/12?"],
        question="What is 144/12?",
    ),
    rows("42", ["6 times 7 is 42."], ["6*7", "7 × 6"], question="What is 6 times 7?"),
    rows("x^2+2x+1", ["1+2x+x^2"], ["(1+x)^2"], question="Expand $(x+1)^2$."),
    rows("(x+1)^2", ["(1+x)^2"], ["x^2+2x+1"], question="Factor x^2 + 2x + 1."),
    rows("0.25", ["25%"], ["1/4"], question="Write 1/4 as a decimal."),
    rows("0.5", ["1/2"], question="I flip 1 of 2 coins. What is the chance of heads?"),
    rows("5000 m", ["5000 meters"], ["5 km"], question="Convert 5 km to metres."),
    rows("2/3", ["0.667"], ["4/6"], question="Simplify 4/6."),
)

test_what_is_no_formula = table(
    rows("1990-1995", ["1990 - 1995"], ["1991-1996"], ["from 1990 to 1995"]),
    rows("H2O", wrong=["2HO"], unsure=["water"]),
    rows("4210_5", [r"\boxed{4210_{5}}"], ["4211_5"]),
    rows("One Direction", unsure=["1"]),
    rows("Apollo 11", unsure=["11"]),
)


STEPS = [
    "Dividing by 3 gives $x = 7$.",
    "Subtracting 3 from both sides leaves x = 7.",
    "Multiplying by 3, we get 7.",
    r"Adding 3 gives \frac{14}{2}.",
    "3.5 cups x 2 = 7",
    "So 3.5 x $2 = $7.",
    "两边除以3得x=7",
    "Al dividir entre 3 obtenemos x = 7.",
    "Division durch 3 ergibt x = 7.",
    "En divisant par 3, on obtient x = 7.",
]
test_a_steps_operand_is_no_answer = table(
    rows("7", STEPS, ["Adding 3 gives 7 or 8.", "Adding 7 gives 8."]),
    rows("3", wrong=STEPS),
    rows("x^2+1", ["Dividing by 2 leaves $x^2+1$."]),
    rows("11/3", wrong=["Dividing by 3 gives 2/3."]),
)
