from tests.support.verdicts import rows, table

test_dates = table(
    rows(
        "March 8, 2018",
        [
            *("8 March 2018", "2018-03-08", "the 8th of March, 2018", "Mar. 8th 2018", "3/8/2018"),
            *("8 de marzo de 2018", "8. März 2018", "le 8 mars 2018", "2018年3月8日", "08.03.2018"),
        ],
        ["March 9, 2018", "8 May 2018", "2018-08-03", "2019", "March 8, 2018 or March 9, 2018"],
        ["2018", "March 8", "in spring"],
    ),
    rows("03/04/2020", ["3/4/2020"], ["04/03/2020", "03/04/2021"]),
    rows("2016", ["It joined on April 15, 2016."], ["In 2015."], question="When did it join?"),
    rows("4:30", ["4:30"], ["2:15"]),
    rows("4:30", ["2:15"], question="What is the ratio?"),
    rows("3 pm", ["15:00", "3:00 P.M."], ["3 am", "3:30 pm"], ["3:00"]),
)
