from tests.support.verdicts import rows, table

test_yes_and_no = table(
    rows(
        "yes",
        ["Yes.", "Yes, it is.", "The answer is: True", r"\boxed{\text{Yes}}", "Sí", "Oui", "是的"],
        ["no", "No, it is not.", "Yes and no", "yes/no", "Yes. No.", "It is not true.", "Nein"],
        ["Maybe", "It is.", "The answer is correct."],
    ),
    rows("No", ["Nope", "False", "No.\n\nIf x = 2, both sides differ."], ["Yes"], ["No idea."]),
)
