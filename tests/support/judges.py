"""What an endpoint answers to G-Eval."""

import math
import re

from embedscore import GEvalScorer


def judge(url, **settings):
    return GEvalScorer("m", endpoint=url, **{"criterion": "fluency", "retries": 0} | settings)


def completion(*texts, tokens=None, **more):
    logprobs = tokens and {"content": tokens}
    choices = [{"message": {"content": text}, "logprobs": logprobs, **more} for text in texts]
    return 200, {"choices": choices}, {}


def token(text, **shares):
    top = [{"token": name.strip("_"), "logprob": math.log(p)} for name, p in shares.items()]
    return {"token": text, "logprob": math.log(shares.get(f"_{text}", 1)), "top_logprobs": top}


def said_in(body):
    """The candidate of a request."""
    return re.search("<candidate-\\w+>\n(.*?)\n</", body["messages"][1]["content"], re.S)[1]
