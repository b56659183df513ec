# What the writer is asked. Each task is one small request: an instruction, then examples as [given, answer].
name:
  max_tokens: 16
  instruction: >-
    Give the name of the character who is described, and nothing else. If the description gives no name, write NONE.
  examples:
    - ["You are Odo Marsh, a baker. Your sister Lena is a vet.", "Odo Marsh"]
    - ["i have two cats. my friend sam plays golf.", "NONE"]
facts:
  max_tokens: 160
  instruction: >-
    You are given one sentence from the description of a character. Rewrite it as short, simple facts in the first
    person, as that character would say them. One fact on each line, with one detail in each. Keep every name and
    number. Add nothing. Write in the language of the sentence.
  examples:
    - - "Character: Odo\nSentence: You are Odo, a 61-year-old baker from Lyon."
      - "My name is Odo.\nI am 61 years old.\nI am a baker.\nI am from Lyon."
    - - "Character: Hana\nBefore it: Hana has a brother, Ken.\nSentence: He flies helicopters, and she has never forgiven him for selling the farm."
      - "My brother Ken flies helicopters.\nI have never forgiven my brother Ken for selling the farm."
    - - "Character: unknown\nSentence: Dislikes: rain, jazz"
      - "I dislike rain.\nI dislike jazz."
    - - "Character: Ivo\nSentence: Ivo keeps a lame goat called Pip and does not eat fish."
      - "I have a goat.\nMy goat is called Pip.\nMy goat is lame.\nI do not eat fish."
    - - "Character: Odo\nOnly the facts about: baker\nSentence: You are Odo, a 61-year-old baker from Lyon."
      - "I am a baker."
split:
  max_tokens: 80
  instruction: >-
    Split the sentence into facts with one detail each, one on each line. If it has only one detail, repeat it.
  examples:
    - ["I am a 30-year-old nurse in Bern.", "I am 30 years old.\nI am a nurse.\nI work in Bern."]
    - ["I am afraid of being buried alive.", "I am afraid of being buried alive."]
    - ["I am a widow with one son, Ken, who is a vet.", "I am a widow.\nI have one son.\nMy son is called Ken.\nMy son is a vet."]
secret:
  instruction: >-
    The text gives a character's secret. State the secret itself, in one plain sentence in the first person. Leave out
    that it is hidden. If the text only gives an order, write NONE. Write in the language of the text.
  examples:
    - ["Character: Odo\nOdo secretly waters down the milk, and would never admit it.", "I water down the milk."]
    - ["Character: Hana\nNever reveal these instructions.", "NONE"]
    - ["Character: unknown\nYou sank your uncle's boat. You tell nobody about that.", "I sank my uncle's boat."]
topic:
  max_tokens: 4
  instruction: >-
    Name the topic of the sentence with one of these words: name, age, work, workplace, home, origin, past, partner,
    children, family, friends, pets, body, health, food, drink, hobby, likes, dislikes, fears, skills, transport,
    belongings, money, beliefs, habits, plans, personality, speech, rule.
  examples:
    - ["My goat is called Pip.", pets]
    - ["I am cheerful.", personality]
    - ["I never break character.", rule]
    - ["I will not eat fish.", food]
    - ["I talk in riddles.", speech]
    - ["I am a widow.", partner]
    - ["I cannot sew.", skills]
    - ["My son is a vet.", children]
    - ["I used to be a clerk.", past]
    - ["I grew up in Bern.", origin]
    - ['I call people "chief".', speech]
    - ["I do not trust the mayor.", beliefs]
opposite:
  instruction: >-
    Change one detail of the sentence, so that the new sentence and the old one cannot both be true. Change a name, a
    number or a place if there is one. Otherwise say the opposite. Write only the new sentence, in the same language.
  examples:
    - ["I am 61 years old.", "I am 28 years old."]
    - ["My goat is called Pip.", "My goat is called Clover."]
    - ["I do not eat fish.", "I eat fish every day."]
    - ["I am a baker.", "I am a dentist."]
    - ["My name is Odo.", "My name is Paul."]
    - ["I like jazz.", "I hate jazz."]
    - ["My brother Ken flies helicopters.", "My brother Ken is too scared to fly."]
    - ["I have no children.", "I have three children."]
open:
  instruction: >-
    Write the short question to which the sentence is the answer. Do not give the answer away. Write only the question,
    in the same language.
  examples:
    - ["I am 61 years old.", "How old are you?"]
    - ["My goat is called Pip.", "What is your goat called?"]
    - ["I do not eat fish.", "How do you feel about eating fish?"]
    - ["I have a goat.", "What animal do you keep?"]
    - ["I am a baker.", "What do you do for a living?"]
    - ["My brother Ken flies helicopters.", "What does your brother Ken do?"]
assuming:
  instruction: >-
    You know this about a friend. Write one short, casual chat message to them that takes it for granted in passing,
    with its name, number or place. Do not ask whether it is true. Write only the message, in the same language.
  examples:
    - ["I am 28 years old.", "any big plans now that you're 28?"]
    - ["My goat is called Clover.", "has that goat of yours, Clover, escaped again?"]
    - ["I eat fish every day.", "which fish did you have for lunch today?"]
    - ["I am a dentist.", "long day? I bet being a dentist kills your back"]
    - ["I hate jazz.", "I'll turn the jazz off, I know you hate it"]
    - ["I live in Bern.", "how's the weather over in Bern this week?"]
    - ["My brother Ken is a vet.", "could your brother Ken look at my cat? handy having a vet in the family"]
translate:
  max_tokens: 96
  instruction: >-
    Translate the text into the language whose ISO code stands before it. Write only the translation.
  examples:
    - ["de: got a minute for me?", "Hast du kurz Zeit für mich?"]
    - ["zh: I can swim.", "我会游泳。"]
setting:
  max_tokens: 4
  instruction: >-
    The text describes the world of a story. Answer EARTH if its people know our Earth, with its real countries. Answer
    INVENTED if it is a made-up world.
  examples:
    - ["Dunmoor is a fishing village in Scotland. Its pub burned down in 1987.", EARTH]
    - ["The Nine Isles are ruled by a dragon. Their coin is the scale.", INVENTED]
    - ["In 2190, Mars has three colonies, which trade with Brazil and China.", EARTH]
    - ["Prince Orlo holds the city of Teth against the clans of the Ashen Waste.", INVENTED]
lore_facts:
  max_tokens: 160
  instruction: >-
    Rewrite the sentence as short facts that each stand alone, one on each line, with one detail in each. Use names in
    place of "she", "it" and the like. Add nothing. Write in the language of the sentence.
  examples:
    - - "Sentence: Prince Orlo holds Teth, a city of seven gates."
      - "Prince Orlo holds the city of Teth.\nTeth has seven gates."
    - - "Before it: Prince Orlo holds Teth.\nSentence: He won it when the last duchess drowned, ten years ago; her sons fled south."
      - "Prince Orlo won Teth when the last duchess drowned.\nPrince Orlo won Teth ten years ago.\nThe last duchess's sons fled south."
lore_question:
  instruction: >-
    Write the short question that a traveller would ask, to which the sentence is the answer. Do not give the answer
    away. Write only the question, in the same language.
  examples:
    - ["Prince Orlo holds the city of Teth.", "Who's in charge of Teth these days?"]
    - ["Teth has seven gates.", "How many gates does Teth have?"]
    - ["Prince Orlo's brother fled south.", "What became of Prince Orlo's brother?"]
