"""Kinds of value, each with false values to offer, and the test that a false value is not true after all.

A topic's `held_out` values are for evaluation alone: no training question offers one as its false value.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from edu_dist.text.chinese import IS_CJK

NUMBER = "number"
NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")


class Topic(NamedTuple):
    training: list[str]
    held_out: list[str]


def _topic(training: str, held_out: str) -> Topic:
    return Topic(training.split(), held_out.split())


TOPICS = {
    "job": _topic(
        "teacher nurse doctor lawyer dentist plumber chef pilot farmer mechanic accountant engineer waitress writer "
        "artist singer cashier firefighter driver baker photographer librarian programmer musician carpenter actor "
        "janitor soldier scientist salesman waiter barber painter veterinarian electrician manager designer professor",
        "locksmith beekeeper surveyor florist pharmacist tailor welder translator geologist jeweler butcher optician",
    ),
    "place": _topic(
        "Texas California Florida Ohio Alaska Canada France Germany Japan Mexico Italy Spain England London Paris "
        "Chicago Boston Seattle China India Australia Ireland Russia Georgia Michigan Colorado Brazil",
        "Portugal Nebraska Oslo Kenya Peru Vermont Lisbon Finland Denver Morocco",
    ),
    "animal": _topic(
        "dog cat horse rabbit parrot hamster snake turtle lizard bird cow pig chicken tiger bee",
        "ferret goat donkey pigeon llama hedgehog",
    ),
    "color": _topic("red blue green yellow purple pink black white brown", "gray turquoise beige maroon"),
    "food": _topic(
        "pizza pasta sushi steak tacos burgers chocolate salad cheese spaghetti bacon pancakes popcorn cake soup",
        "dumplings oysters lentils waffles curry porridge",
    ),
    "drink": _topic("coffee tea beer wine soda milk juice whiskey", "cider lemonade cocoa"),
    "sport": _topic(
        "soccer football basketball baseball tennis golf hockey volleyball chess softball", "rugby cricket badminton"
    ),
    "instrument": _topic("piano guitar violin drums flute trumpet cello saxophone", "harp banjo clarinet accordion"),
    "music": _topic("jazz rock rap pop metal classical blues punk", "reggae opera techno gospel"),
    "car": _topic("Ford Toyota Honda BMW Tesla Nissan Jeep Chevy Mustang Prius", "Volvo Fiat Mazda Subaru"),
    "season": _topic("summer winter spring", "autumn"),
    "name": _topic("Anna John Maria David Sarah Peter Emma Tom", "Ingrid Felix Nadia Oscar"),
    "pastime": _topic(
        "reading swimming hiking cooking dancing running fishing painting singing shopping camping knitting skiing "
        "gardening hunting surfing drawing baking writing traveling",
        "rowing juggling fencing birdwatching quilting",
    ),
    "to do": _topic(
        "read swim hike cook dance run paint sing shop knit ski hunt surf draw bake write travel sew",
        "juggle whittle skate meditate",
    ),
    # For what is liked or owned, and of no other topic. In training, the masked language model offers those.
    "things": _topic("", "lanterns kites fossils puppets maps candles"),
    "thing": _topic("", "lantern kite telescope canoe typewriter"),
    "职业": _topic("老师 医生 护士 律师 厨师 司机 学生 工程师 警察 会计 画家 程序员", "裁缝 翻译 木匠 飞行员 药剂师"),
    "地点": _topic("北京 上海 广东 四川 浙江 江苏 山东 湖南 福建 河南 云南 天津", "青海 宁夏 西藏 甘肃 吉林"),
    "爱好": _topic("音乐 旅游 美食 电影 足球 篮球 读书 游泳 画画 跑步 摄影 唱歌", "钓鱼 围棋 滑雪 书法 集邮"),
    "动物": _topic("狗 猫 兔子 鹦鹉 仓鼠 乌龟", "鸽子 刺猬 山羊"),
    "颜色": _topic("红色 蓝色 绿色 黄色 黑色 白色", "紫色 灰色 棕色"),
    "名字": _topic("小明 小红 李华 王芳 张伟", "赵磊 孙悦 周涛"),
    "性别": _topic("男 女", ""),
}
HELD_OUT = {value.lower() for topic in TOPICS.values() for value in topic.held_out}

# A word on one of these lines may be true wherever another on it is.
_ALIKE = """dog puppy pup poodle beagle retriever collie labrador husky terrier pug
cat kitten kitty
bird parrot pigeon chicken
kid child children son daughter baby boy girl
mom mother mum parent dad father
brother sister sibling
wife husband spouse married partner
car truck vehicle
house home apartment
doctor physician surgeon
teacher professor teach
writer author write novelist
artist painter paint draw art
chef cook bake baker
singer musician sing
waiter waitress server
programmer engineer developer
soccer football
pasta spaghetti
rock metal punk
run jog
hike walk
movie film
book novel read
school college university
beach ocean sea
military army navy marine soldier veteran
autumn fall
england london britain uk
france paris
portugal lisbon
colorado denver
gray grey
广东 广州 深圳 佛山
四川 成都
浙江 杭州
江苏 南京 苏州
旅游 旅行
音乐 唱歌"""
# These are true of almost anyone, or say nothing.
_VAGUE = """person people man men woman women human guy lady adult one thing things stuff something anything nothing
everything everyone anyone someone others food music sport sports animal animals pet pets work job life time place
country city town state world america family friend friends lot kind type color way part anymore today yet else
myself yourself himself herself themselves mine ours theirs during while around through without since alone enough
several certain another everyday"""
_VAGUE_WORDS = set(_VAGUE.split())


def stem(word: str) -> str:
    """Enough to match a plural or an -ing form with its word."""
    word = word.lower()
    short = re.sub(r"(?:ing|ies|es|ed|s|e|y)$", "", word)
    return re.sub(r"(.)\1$", r"\1", short) if len(short) > 2 else word.removesuffix("s")


def stems(text: str) -> list[str]:
    """Numbers are digits, however they were written."""
    words = re.findall(r"[^\W_]+", text.lower())
    return [str(NUMBER_WORDS.index(word) + 2) if word in NUMBER_WORDS else stem(word) for word in words]


_ALIKE_STEMS = [set(stems(line)) for line in _ALIKE.splitlines()]


def could_be_true(value: str, persona: Sequence[str]) -> bool:
    """Whether the persona says this anywhere, in these words or in others that we know."""
    text = " ".join(persona)
    own = set(stems(value))
    alike = own.union(*(line for line in _ALIKE_STEMS if own & line))
    if IS_CJK.search(value):
        return any(word in text for word in alike)
    said = set(stems(text))
    return is_vague(value) or bool(alike & said) or any(_share_a_root(ours, theirs) for ours in own for theirs in said)


def _share_a_root(first: str, second: str) -> bool:
    return min(len(first), len(second)) > 3 and (first in second or second in first or first[:5] == second[:5])


def is_vague(value: str) -> bool:
    return value.lower() in _VAGUE_WORDS


def is_number(word: str) -> bool:
    """Not 1, whose noun would not fit another number."""
    return word.lower() in NUMBER_WORDS or bool(re.fullmatch(r"[2-9]|[1-9][0-9]{1,3}", word))


def topic_of(word: str) -> str | None:
    for name, topic in TOPICS.items():
        listed = [value.lower() for value in (*topic.training, *topic.held_out)]
        if word.lower() in listed or (name == "animal" and word.lower().removesuffix("s") in listed):
            return name
    return None


def listed_values(topic: str, true_value: str, held_out: bool) -> list[str]:
    """In the true value's form: digits or a word, one or many."""
    if topic == NUMBER:
        return _other_numbers(true_value, held_out)
    values = TOPICS[topic].held_out if held_out else TOPICS[topic].training
    if topic == "animal" and true_value.endswith("s"):
        return [value + "s" for value in values]
    return values


def _other_numbers(true_value: str, held_out: bool) -> list[str]:
    """Training's lie an odd way off, and evaluation's an even way."""
    number = int(stems(true_value)[0])
    others = [number + step for step in ((-4, -2, 2, 4) if held_out else (-3, -1, 1, 3, 5))]
    if true_value.isdigit():
        return [str(other) for other in others if other > 1]
    return [NUMBER_WORDS[other - 2] for other in others if 2 <= other < len(NUMBER_WORDS) + 2]
