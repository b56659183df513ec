"""From a Chinese sentence, or a field of a PersonalDialog profile, to a fact."""

import re

from edu_dist.character.questions import values
from edu_dist.character.questions.statement import Frame, OpenQuestion, Statement, Unusable

_PROFILE = {"性别": "我是{}生", "地点": "我在{}", "兴趣": "我喜欢{}"}
_NO_PLACE = ("其他", "海外")
_COUNT = "(?:[一两二三四五六七八九十几0-9]+[名个位只条])"
# Each is what leads up to a value, the value, and what follows; then its topic, and an open question.
_PATTERNS = [
    ("(我是)([男女])([生人的])", "性别", OpenQuestion("你是男生还是女生", "你的性别")),
    ("(我(?:今年)?)([0-9]{2})(岁了?)", values.NUMBER, OpenQuestion("你多大了", "你的年龄")),
    ("(我叫|我的名字[是叫])(.+)()", "名字", OpenQuestion("你叫什么名字", "你的名字")),
    ("(我最喜欢的颜色是)(.+)()", "颜色", OpenQuestion("你最喜欢什么颜色", "你最喜欢的颜色")),
    ("(我(?:来自|出生在))(.+)()", "地点", OpenQuestion("你是哪里人", "你的家乡")),
    ("(我(?:现在)?(?:住在|在))(.+?)(工作|生活|上学|)", "地点", OpenQuestion("你在哪里", "你所在的地方")),
    (f"(我是{_COUNT}?|我的(?:工作|职业)是)([^的]+)()", "职业", OpenQuestion("你是做什么工作的", "你的职业")),
    (f"(我(?:养了?|有(?={_COUNT}(?<=[只条]))){_COUNT}?)(.+)()", "动物", OpenQuestion("你养了什么", "你养的动物")),
    ("(我[很最也]?(?:喜欢|爱好?)|我的爱好是)([^的]+)()", "爱好", OpenQuestion("你喜欢什么", "你的爱好")),
    ("(我[很最也]?(?:讨厌|会))([^的]+)()", "爱好", None),
]
_NEGATED = re.compile("我(?:从来|从)?(?:不|没(?=有))(..+)")
_VERB = re.compile("(喜欢|住在|[是有吃喝会爱养在抽]|)(.+)")
_LONGEST_VALUE = 8


def parse(sentence: str) -> Statement:
    statement = _statement(sentence)
    if (denied := _NEGATED.fullmatch(statement)) and (match := _VERB.fullmatch(denied[1])):
        claim = Frame("你" + match[1])
        return Statement("chinese", statement, match[2], (claim,), (claim,), negated=True)
    for pattern, topic, question in _PATTERNS:
        if (match := re.fullmatch(pattern, statement)) and len(match[2]) <= _LONGEST_VALUE:
            claim = Frame(match[1].replace("我", "你"), match[3])
            return Statement("chinese", statement, match[2], (claim,), (claim,), question, topic)
    raise Unusable("no key phrase")


def _statement(sentence: str) -> str:
    field, colon, content = sentence.partition("：")
    if colon and field in _PROFILE:
        first = next((part for part in re.split("[ ，]", content) if part and part not in _NO_PLACE), None)
        if not first:
            raise Unusable("no key phrase")
        return _PROFILE[field].format(first)
    clause = re.split("[，,。！!；;]", sentence)[0].replace(" ", "")
    if not clause.startswith("我") or clause[1:2] == "们":
        raise Unusable("not in the first person")
    return clause
