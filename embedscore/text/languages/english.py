from embedscore.text.languages.language import Language, counted

ENGLISH = Language(
    code="en",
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
    "(?:is|does|ca|wo)n['’]t|cannot|does not|"
    ", (?:which|but (?:that|this|it|they)) (?:is|are) (?:wrong|incorrect|mistaken|impossible)",
    affirmations="is (?:the )?(?:correct|right|best|(?:final )?answer)",
    bounds="(?:more|less|fewer|greater|smaller|larger|bigger) than|over|under|above|below|before|"
    "after|at least|at most|up to|twice|half of|double|root of|multiple of",
    operations="(?:dividing|multiplying|adding|subtracting|substituting|plugging|solving|squaring|"
    "simplifying|divide|multiply|add|subtract) [^;\\n]{1,80}? (?:gives|yields|leaves|results in|"
    "(?:we|i|you|to) (?:get|have|find|obtain))",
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
    asks_for_all="all|every|solve|solutions?|roots?|zero(?:e?s)|values?(?:\\(s\\))?|possible|"
    "divisors|factors|eigenvalues|numbers|integers|pairs|triples|points|asymptotes|intercepts|"
    "any order|which(?: of)?|sets?",
    asks_for_an_order="(?<!any )(?<!that )order(?! (?:does|is) not)(?! to)|"
    "sort(?:ed)?|respectively|"
    "[ai][ns]c(?:end|reas)ing|de(?:scend|creas)ing|(?:least|smallest|greatest|largest) to|arrange|"
    "rank|permutation|(?:what are|find|list|write) the (?:first|next) \\w+ (?:terms|numbers)",
    asks_for_an_estimate="approximate(?:ly)?|estimated?|about|around|roughly|nearest|round(?:ed)?",
    asks_for_a_person="who|whom|whose|(?:sur|first |last |middle )name|(?:which|what|name the) "
    "(?:[\\w-]+ ){0,3}(?:\\w{2,}(?:er|or|ist|ian|ess|man|ent|ect)"
    "(?<!river)(?<!continent)(?<!element)|"
    "poet|king|queen|star|chef|person|character|general|saint|playwright)",
    kinds_of_thing="mount|mt|lake|river|ocean|sea|gulf|bay|strait|desert|islands?|isles?|mountains|"
    "city|town|county|province|state|district|kingdom|republic|empire|dynasty|university|college|"
    "company|corporation|inc|ltd|group|club|united|fc|airlines?|airport|street|bridge|park|palace|"
    "cathedral|hall|stadium|prize|award|games|planet|king|queen|prince|princess|emperor|pope|sir|"
    "lord|saint|st|dr|mrs?|president|general|captain",
    asks_for_a_count="how many|how much|number of",
    asks_to_choose="which|choose|select|pick|options?|choices?",
    harmless="the|an?|is|are|was|were|be|it|its|it's|that|that's|this|these|there|they|he|she|his|"
    "her|their|we|i|my|our|you|your|has|have|had|will|must|of|in|on|at|to|for|from|with|by|as|and|"
    "so|therefore|thus|hence|consequently|then|finally|final|answers?|ans|results?|solutions?|"
    "values?|options?|choices?|choose|letter|correct|right|best|most|total|altogether|overall|"
    "equals?|exactly|gives?|gets?|got|find|found|obtain|means|which|conclusion|conclude|required|"
    "desired|simplified|form|hope|helps?|done|qed|json|output|sum|number|units?|square|"
    "dollars?|degrees?|likely|appropriate|accurate|closest|given|based|"
    "analysis|reasoning|expression|equation|satisf(?:y|ies)|original|actual|distinct|year|matches|"
    "corresponds|matching|following|(?:the|this) above|"
    # What a solution may call the thing that was asked for
    "(?:integer|fraction|decimal|digit|factor|root|term|product|quotient|remainder|difference|"
    "ratio|length|width|height|area|volume|perimeter|radius|diameter|angle|distance|measure|point|"
    "coordinate|function|polynomial|coefficient|set|interval|pair|way|amount|cost|price|speed|"
    "representation|computation|calculation|condition|constraint|problem|system)s?|probability|"
    "inequality|positive|real|mixed|simplest|expanded|factored|evaluated?|simplif(?:ies|ying)|"
    "obtained|written|expressed|such|when|where|each|all|both",
    estimates="about|around|roughly|approx(?:imately|\\.)?|nearly|almost|circa|close to|some",
    rankings="most (?:likely|probabl[ey]|plausible)",
    offers_of_help="(?:(?:please|just|let me know|feel free to (?:ask|reach out)|if|you(?:'d)?|"
    "would|like|have|needs?|want|is|there(?:'s)?|any(?:thing)?|else|other|further|more|me|i can|"
    "to|for|with|see|another method|questions?|help|details?|explanations?|clarification|"
    "assistance|good luck),?(?: |$))+",
    asks_for_a_limit="least|most|m(?:in|ax)im(?:um|al)|limit|(?:more|less|fewer) than|over|under|"
    "when|need(?:ed)?|must|required?",
    of_the_working="steps?|ways|methods|confidence",
    small_talk="oh|dear|no|wow|ah|hmm|hi|hello|hey|sure|certainly|course|okay|ok|absolutely|sorry|"
    "apologi[sz]e|apologies|afraid|hear|understand(?:able)?|see|sounds?|seems?|feel|like|really|so|"
    "truly|completely|totally|quite|frustrat\\w+|annoying|stressful|upsetting|disappointing|awful|"
    "terrible|confus\\w+|difficult|tough|worr\\w+|concerns?|inconvenience|trouble|patience|great|"
    "good|lovely|nice|wonderful|exciting|glad|happy|pleasure|welcome|thanks?|congratulations|luck|"
    "enjoy|day|weekend|evening|time|hopes?|help(?:s|ful|ed)?|assist(?:ance)?|let|know|free to|"
    "ask(?:ing)?|"
    "reach(?:ing)?|getting|touch|contact(?:ing)?|questions?|answers?|anything|something|else|further|"
    "additional|needs?|want|please|comes?|information|details?|clarif\\w+|clear|explain|today|hesitate|"
    "don['’]t|try|m|d|summary|useful|happened|caused?",
    sympathies="oh|wow|hi|hello|sorry|apologi[sz]e|apologies|i (?:\\w+ )?(?:understand|see|hear)|"
    "sounds?|that(?: must be|['’]s| is)|thanks?|glad|happy to|"
    "congratulations|have an?|let me|hesitate",
    follow_ups="(?:and |but |so )?(?:what|how) about|and|also",
    prepositions="on|in|at|for|to|from|with|by|during|after|before|over",
    first_person="i|my|we|our|me",
    second_person="you|your",
    asks_for_a_time="when|dates?|years?|times?|hours",
    asks_for_a_price="prices?|costs?|fees?|how much",
    takes_an_operand="(?:factor|root|fraction|digit|square|function|multiple|half|term)s? of",
    asks_for_a_scale="in (?:(?:usd|eur|gbp|us\\$|[$€£]) ?)?(?:thousand|[mb]illion|trillion)s?",
    asks_for_a_string="(?:^|(?<=[.:,?\\n] )|(?<=\\n)|(?<=please ))"
    "(?:(?:de|en)(?:crypt|code|cipher)|"
    "unscramble|reverse|spell|sort (?:\\w+ ){0,2}words)|cipher ?text|rot-?13|base-?\\d+|"
    "(?:exact|program's) output|output of (?:\\w+ ){1,2}(?:code|program|command|function)|"
    "what (?:\\w+ ){1,4}print|(?:following|given|final|resulting|transformed|reversed) string|"
    "(?:to|in) hexadecimal",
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
    abbreviations="approx|appx|est|max|min|ca|incl|excl|vol|fig|sec|art|ch|pp?|nos?|rs|ft|mt|esp|"
    "dept|govt|avg|ext|tel|ver|inc|ltd|corp|co|jr|sr|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec",
    subject_pronouns="it|he|she|they",
    possessives="its|his|her|their",
    personal_pronouns="he|she|his|her",
    determiners="the|this|these|that|those",
    auxiliaries="is|are|was|were|has|have|had|do|does|did|can|could|will|would|may|might|must|"
    "should",
    function_words="about|after|all|also|any|been|before|being|both|but|during|each|here|him|into|"
    "just|more|most|much|one|only|other|our|out|over|some|such|than|them|then|there|through|very|"
    "well|while|your|s|t|ll|re|ve|including|includes?|many|several|various|"
    "another|others|besides|despite|according",
    denials="no|not|never|none|nobody|nothing|neither|nor|cannot|without|[a-z]{2,6}n['’]t",
    connectives="additionally|also|however|furthermore|moreover|in addition|meanwhile|lastly|"
    "first(?:ly)?|second(?:ly)?|third(?:ly)?|next|then|in short|unfortunately|on the other hand|"
    "note|answer|summary|sure|certainly|of course|for (?:example|instance)|step \\d+|"
    "(?:it (?:is|'s) (?:clear|important to (?:note|mention)|worth noting)|it (?:appears|seems)|"
    "we can (?:see|conclude)|(?:please )?note|did you know) that",
    contrasts="but|however|although|though|yet|whereas|while|so|because|since|except|only that|"
    "which",
    sources="(?:(?:the|these|this|your|both) )?(?:(?:given|provided|above|available|retrieved|"
    "structured|json|news) ){0,3}(?:passages?|sources?|documents?|context|articles?|texts?|data|"
    "information|excerpts?|search results)(?: (?:provided|given|above|in json format))?",
    attributions="based on|according to|as per|as (?:\\w+ed|seen|shown) (?:in|by)",
    reports="(?:also |further |then )?(?:says?|states?|mentions?|notes?|suggests?|indicates?|"
    "explains?|reports?|describes?|discuss(?:es)?|highlights?|shows?|lists?)(?: that)?|"
    "provides? (?:more |some )?information (?:on|about)",
    abstentions="{sources}(?: \\d+(?:(?:,| and|, and) \\d+)*)? (?:do(?:es)?|"
    "did) ?n[o'’]t (?:\\w+ly )?(?:say|state|mention|specify|provide|contain|include|give|offer|"
    "address|cover|indicate|explain|discuss|list|tell|answer|have)|"
    "(?:^|there(?: is| are| was|['’]s) |(?:{sources}(?: \\d+)?|i|we) \\w+ )(?:no|not enough|"
    "insufficient) (?:\\w+ )?(?:information|mention|details?)|"
    "not (?:\\w+ly )?(?:\\w+ed|given|"
    "found|available) (?:in|by) {sources}|{sources} (?:is|are) silent|{sources} says? nothing|"
    "not (?:\\w+ly )?(?:specified|stated|mentioned)\\W*$|(?:^|i(?: am|['’]m| was) )(?:unable|"
    "not able) to (?:answer|find|determine|say|tell|provide)|i (?:do ?n[o'’]t|can ?n?[o'’]t|"
    "could ?n[o'’]t) (?:know|answer|find|determine|say|tell|provide|see|have)|"
    "cannot be (?:determined|answered)|i(?: am|['’]m) not sure",
    courtesies="(?:i )?hope (?:this|that|it)|(?:please |just )?"
    "(?:let me know|feel free to (?:ask|"
    "reach))|(?:that|this)(?:['’]s| is) (?:it|all)\\W*$|(?:sure|certainly|of course|okay|ok|"
    "absolutely|hello|hi)\\W*$|(?:that['’]s a |what a )?(?:good|great) question|"
    "thanks? (?:you )?for (?:asking|your question)|thank(?:s| you)\\W*$|good luck|"
    "enjoy(?: your \\w+)?\\W*$|would you like|do you (?:need|want)|is there anything|(?:i['’]m |"
    "i am |i['’]d be |i would be )?(?:happy|glad) to help|(?:i['’]m |i am )?sorry\\W*$|"
    "i apologi[sz]e|if you (?:have|need) (?:any|more|further|other)|you(?:['’]re| are) welcome",
    announcements="here(?:['’]s| is| are)|below (?:is|are)|(?:by )?follow(?:ing)? (?:these|the)|"
    "as follows|the following(?: are)?|(?:with)?in \\d+ (?:words|sentences)(?: or less)?",
    outline_words="summary|overview|introduction|conclusions?|background|details?|key|main|points?|"
    "facts?|reasons?|things?|findings?|takeaways?|highlights?|steps?|instructions?|tips?|ways?|notes?|answers?|"
    "questions?|references?|objective|brief|short|list|results?|general|additional|important|"
    "found|know|need|options?|method|part|section|features?|tl|dr|information|"
    "sources?|passages?|hours|times?|locations?|address|contact|prices?|pricing|costs?|policy|"
    "policies|benefits|advantages|disadvantages|pros|cons|risks|causes|symptoms|treatments?|uses|"
    "types|examples?|differences?|similarities|comparison|ingredients|directions|preparation|"
    "history|description|reviews?|ratings?|amenities|services|menu|business|customer|next|basics?|"
    "recommendations?|considerations?|requirements|process|guide|explanation|methods|changes|"
    "correct|best|news|local|factors|possible|calculation",
    retractions="myths?|false(?:ly)?|untrue|wrong(?:ly)?|incorrect|not (?:true|so|the case)|lies?|"
    "lied|rumou?rs?|hoax|misconceptions?|debunked|retracted|withdrawn|denied|disproved?n?|"
    "no longer|outdated|correction|mistaken?|suppose|imagine|hypothetical(?:ly)?|alleged(?:ly)?|"
    "claim(?:s|ed)?",
)
