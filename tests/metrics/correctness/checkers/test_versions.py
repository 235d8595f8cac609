from tests.support.verdicts import rows, table

test_versions = table(
    rows(
        "Python 3.10",
        ["python 3.10", "3.10", "It came in Python 3.10."],
        ["Python 3.1", "Python 3.100", "Python 3.11"],
        ["Python 3.10.4", "Ruby 3.10"],
    ),
    rows("3.10", ["3.10"], ["3.1"], question="Which version added it?"),
    rows("3.10", ["3.1"], question="What does it cost?"),
    rows("1.7.0", ["v1.7.0"], ["1.70.0"]),
)
