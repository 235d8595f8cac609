"""Takes the typesetting out of a text, and leaves one spelling for each sign."""

import re
import unicodedata

_SIGNS = {
    **dict.fromkeys(("−", "–", "—", "‐"), "-"),
    **dict.fromkeys((r"\times", r"\cdot", r"\ast", "×", "·", "⋅", "∙"), "*"),
    **dict.fromkeys((r"\div", "÷", "⁄"), "/"),
    **dict.fromkeys((r"\le", r"\leq", r"\leqslant", "<=", "⩽"), "≤"),
    **dict.fromkeys((r"\ge", r"\geq", r"\geqslant", ">=", "⩾"), "≥"),
    **dict.fromkeys((r"\ne", r"\neq", "!="), "≠"),
    **dict.fromkeys((r"\dfrac", r"\tfrac", r"\cfrac"), r"\frac"),
    **dict.fromkeys((r"\dbinom", r"\tbinom"), r"\binom"),
    **dict.fromkeys((r"\mid", r"\vert", r"\lvert", r"\rvert"), "|"),
    **dict.fromkeys((r"\emptyset", r"\varnothing"), "∅"),
    **dict.fromkeys((r"\ldots", r"\cdots", r"\dots", "..."), "…"),
    **dict.fromkeys((r"\setminus", r"\backslash"), "∖"),
    **{r"\lt": "<", r"\gt": ">", r"\approx": "≈", r"\pm": "±", "+/-": "±", r"\mp": "∓"},
    **{r"\Omega": "Ω", r"\cupdot": "∪", r"\sqcup": "∪"},
    **{r"\cup": "∪", r"\cap": "∩", r"\in": "∈", r"\infty": "∞", r"\pi": "π", "√": r"\sqrt "},
    **{r"\langle": "(", r"\rangle": ")", "⟨": "(", "⟩": ")", r"\%": "%", r"\degree": "°"},
    **{r"\lfloor": "⌊", r"\rfloor": "⌋", r"\lceil": "⌈", r"\rceil": "⌉", r"\_": "_"},
    **{r"\lbrace": r"\{", r"\rbrace": r"\}", r"\lor": " or ", r"\land": " and ", r"\$": "$"},
    **{"、": ", ", "。": ". ", "’": "'"},
}
_SIGN = re.compile(
    "|".join([r"\\\\|\\[a-zA-Z]+", *(re.escape(s) for s in _SIGNS if not s[1:].isalpha())])
)
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ"
_FONTS = "text(?:bf|it|rm|normal)?|math(?:rm|bf|it|sf)|mbox|operatorname|boldsymbol|bm|boxed"
_STEPS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<<[^<>\n]{0,200}>>|<eo[ae]>", " "),  # GSM8K's calculations, and GAOKAO's end marks
        ("\f(?=rac)", r"\\f"),  # a backslash that JSON took for an escape
        ("\t(?=imes|ext\\{)", r"\\t"),
        (r"<sup>([^<]{1,20})</sup>", r"^{\1}"),
        (r"<sub>([^<]{1,20})</sub>", r"_{\1}"),
        (r"</?[a-z_]{3,20}>|[=-]>|[→⇒]|\\(?:implies|[Rr]ightarrow)", " , "),
        (
            r"(?<!\\)\\\\(?=[a-zA-Z]{2}+(?![^&]{0,80}+&|.{0,400}(?<!\\)\\end\{))",
            r"\\",
        ),  # escaped twice
        (r"\^\{?\\prime\}?|′", "'"),
        (r"\\(?:vec|overrightarrow|mathcal)\s?\{\s?(\\?\w{1,9})\s?\}", r" \1 "),
        (r"\\(hat|dot|ddot|tilde)\s?\{\s?(\\?\w{1,9})\s?\}", r" \2_{\1}"),
        (r"\\mu\s?(?:\\[,;! ]\s?)?(?=\\(?:text|mathrm)\s?\{~?[A-Za-z]{1,3}\})", " μ"),
        (r"(?<=\d)(?:\{,\}|,\\!)\s?(?=\d)", ","),
        (r"(?<=\d)\\,(?=\d{3})", " "),
        (r"\\(?:left|right)(?:\.|(?![a-z]))|\\[bB]igg?[lr]?(?![a-z])|\\displaystyle", ""),
        (r"(?<!\\)\\(?:[,;:! ()\[\]]|q?quad)|~|`|\\(?:begin|end)\{(?:align|equation)\w*\*?\}", " "),
        (r"(?<=[\w)])( ?)\*\*\1(?=[\w(-])", "^"),
        (r"\*\*|__", ""),
        (r"\\\{\s?\\\}", "∅"),
        (
            r"(?<=[,;(]) ?[a-z] ?\\in ?(?:\\mathbb ?)?\{?[ZN]\b[^,;]{0,9}$",
            "",
        ),  # goes without saying
        (r"^\]([^][]{1,40}[,;][^][]{1,40}[][])$", r"(\1"),  # an interval, as in French
        (r"^([(\[][^][]{1,40}[,;][^][]{1,40})\[$", r"\1)"),
        (r"\\mathbb\s?\{?R\}?", "ℝ"),
        *[(rf"\\(?:{_FONTS})\s?\{{([^{{}}]{{0,200}})\}}", r" \1 ")] * 2,
        (r"(?<=[\d}] )\s*μ\s+(?=[A-Za-z]{1,3}\b)", "μ"),
        (r"(?<=\d)\s*([kM]?)\s*\\Omega\b", r" \1Ω"),
        (r"\\AA\b", "Å"),
        (r"(?<=\d)\s?(?:\^\{\s*(?:st|nd|rd|th)\s*\}|(?:st|nd|rd|th)\b)", ""),
        (r"\s?\^\s?(?:\\circ|\{\s?\\circ\s?\})", "°"),
        (r"(\\[dt]?(?:frac|binom))\s?(\d)", r"\1{\2}"),
        (r"(?<=\d) squared\b(?! [a-z])", "^2"),  # but "5 squared metres" is an area
        (r"(?<=\d) cubed\b(?! [a-z])", "^3"),
        (r"(?<=\d) factorial\b", "! "),
        (r"\b(?:[Tt]he )?square root of (\d+(?:\.\d+)?)(?!,?\d)", r"\\sqrt{\1}"),
        (r"([$€£][\d.,]{1,12})[kK]\b", r"\1 thousand"),
        (r"([$€£][\d.,]{1,12})[mM]\b", r"\1 million"),
        (r"([$€£][\d.,]{1,12})(?:B|bn)\b", r"\1 billion"),
    )
]
_MONEY = re.compile(r"(?<![\w\\}).%])\$(?= ?\.?\d)")
_PART = re.compile(
    r"(?<![^\s,;{])(?:\\text\{ ?)?\(?([a-f]|[1-6]|i{1,3}|iv)\)(?: ?\})?:? (?=[^,;)])"
)
_PART_ORDERS = ("a b c d e f", "1 2 3 4 5 6", "i ii iii iv")


def _without_part_labels(text: str) -> str:
    """ "(a) 5 (b) 7" is a list."""
    labels = list(_PART.finditer(text)) if ")" in text else []
    names = [each[1] for each in labels]
    is_in_parts = any(names == order.split()[: len(names)] for order in _PART_ORDERS)
    if len(labels) < 2 or not is_in_parts or text[: labels[0].start()].strip():
        return text
    parts = _PART.split(text)[2::2]
    return "; ".join(re.sub(r"(?:[\s,;.]|\band\b|\\q?quad){1,9}$", "", each) for each in parts)


def has_parts(text: str) -> bool:
    return _without_part_labels(text) != text


def plain(text: str) -> str:
    """A dollar sign stays only where it means money."""
    if text.isascii() and text.isdigit():
        return text
    if not text.isascii():
        text = re.sub(f"[{_RAISED}]+", r"^{\g<0>}", text)
        text = re.sub("[₀-₉]+", r"_{\g<0>}", text)
        text = re.sub("[¼-¾⅐-⅞]", r" \g<0>", text.replace("ℝ", r"\mathbb{R}").replace("，", ", "))
        text = unicodedata.normalize("NFKC", text)
    if "$" in text and len(_MONEY.findall(text)) < text.count("$") - text.count(r"\$"):
        text = re.sub(r"(?<!\\)\$", " ", text)
    text = _without_part_labels(text)
    for pattern, replacement in _STEPS:
        text = pattern.sub(replacement, text)
    return " ".join(_SIGN.sub(lambda found: _SIGNS.get(found[0], found[0]), text).split())
