from embedscore.metrics.correctness.languages.language import Language, counted

ENGLISH = Language(
    signs="the",
    small_words="it's|a|i|am|an|as|at|be|by|do|go|he|if|in|is|it|me|my|no|of|on|or|so|to|up|us|we",
    articles="the|an?",
    pronouns="it|its|he|his|she|her|they|their|this|these",
    question_words="wh(?:at|o|om|ose|ich|en|ere|y)|how|are|was|were|did|does|has|h"
    "ave|and|for|from|with|that|this|you|name|called",
    answer_stems="ans|option|choice|result|choose|pick|select|go with",
    answer_labels="(?:(?:the|my) )?(?:final |correct |short |exact )?answers?(?: choice)?|ans|"
    "final result|correct (?:option|choice)",
    answer_phrases="(?:the|my|our|final|correct) (?:(?:final|correct|right|best|closest|"
    "most [a-z]{4,12}) )?(?:answers?(?: to (?:the|this|your) (?:question|problem))?|option|choice)"
    "(?: choice)? (?:is|are|(?:would|should|must|will) be)|answer is(?= \\(?[a-z]\\)?[.\n])|"
    "i(?:'ll| will| would|'d)? (?:choose|pick|select|go with)",
    no_answers="correct|incorrect|right|wrong|valid|consistent|reasonable|plausible|based|verified|"
    "confirmed|given|expressed|rounded|already|in (?:the|its|simplest|lowest)|not (?:among|listed)",
    conditions="if|whether|unless|suppose|assuming|assume",
    conclusions="so|therefore|thus|hence|consequently|finally|in conclusion|conclusion|in total|"
    "in summary|to summari[sz]e|overall|altogether|as a result|(?:this|that) means",
    corrections="(?:(?:but|oh|hmm+|no),? )?(?:wait|actually|oops|sorry(?=[,.!:])|correction|"
    "on second thoughts?|on reflection|scratch that|just kidding|hold on|i (?:meant?|was wrong)|"
    "i(?:'ve| have)? made an? (?:mistake|error)|(?:that|this)(?:'s| is| was) (?:wrong|incorrect|"
    "not right)|let me (?:correct|redo|recalculate|reconsider))|no(?=[,:] (?:it|that|the))",
    asides="(?:(?:let(?:'s| me| us)|to|we can|you can|a quick) )?(?:double.)?(?:check|verify|"
    "confirm)|checking|verification|note|let me know|(?:i )?hope|feel free|would you like|"
    "if you (?:have|need|want)|do you (?:need|want)|(?:this|that) (?:matches|confirms|checks)",
    or_="or",
    and_="and",
    hedges="or|either|alternatively|maybe|perhaps|possibly|otherwise|if not|failing that|"
    "(?:could|would|might|may|can) (?:also |just |equally |well |as |easily ){1,3}be|"
    "(?:could|might) be|"
    "(?:is|are) (?:also |equally )?(?:possible|plausible|acceptable)|also (?:works?|correct|valid|"
    "right)|(?:another|other|second|alternative|backup|possible) (?:possible |valid )?(?:answers?|"
    "possibilit(?:y|ies)|guess|candidates?|choice)|one of|any of|between|some (?:would )?say",
    negations="(?:not|[a-z]{2,6}n['’]t|cannot|never)(?: be| equal(?: to)?)?|neither|nor|instead of|"
    "rather than|other than|except|(?:anything|everything) but",
    rejections="(?:is|are|was|would be|seems) (?:wrong|incorrect|false|not|impossible|ruled out)|"
    "(?:is|does|ca|wo)n['’]t|cannot|does not",
    affirmations="is (?:the )?(?:correct|right|best|(?:final )?answer)",
    bounds="(?:more|less|fewer|greater|smaller|larger|bigger) than|over|under|above|below|before|"
    "after|at least|at most|up to|twice|half of|double|root of|multiple of",
    qualifiers="for|where|with|when",
    option="options?|choices?|letter|answer",
    after_letters="is|and|or|seems|because|since",
    yes="yes|yeah|yep|true",
    no="no|nope|false",
    asks_for_a_year="^when|year",
    asks_for_rounding="nearest|round(?:ed)? (?:to|off|up|down|your|the|it)|decimal places?|"
    "significant (?:figures?|digits?)",
    asks_for_a_ratio="ratio|odds|scale|proportion",
    asks_for_a_version="version|release",
    months=(
        *("jan(?:uary)?", "feb(?:ruary)?", "mar(?:ch)?", "apr(?:il)?", "may", "june?", "july?"),
        *("aug(?:ust)?", "sep(?:t|tember)?", "oct(?:ober)?", "nov(?:ember)?", "dec(?:ember)?"),
    ),
    minus="minus|negative",
    percent="per ?cent",
    point="point",
    empty_set="(?:the )?empty set|no (?:real )?solutions?",
    numbers={
        **counted("zero one two three four five six seven eight nine ten eleven twelve"),
        **counted("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13),
        **counted("twenty thirty forty fifty sixty seventy eighty ninety hundred", 20, 10),
        **{"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12},
        "dozen": 12,
    },
    denominators={"half": 2, "halves": 2, "quarter": 4, **counted("third fourth fifth sixth", 3)},
    units={
        "kilos?|kgs": "kilogram",
        "lbs": "pound",
        "(?:°|degrees?) ?(?:c|celsius)|celsius": "degC",
        "(?:°|degrees?) ?(?:f|fahrenheit)|fahrenheit": "degF",
        r"\$|usd|dollars?": "dollar",
        "€|eur|euros?": "euro",
    },
)
