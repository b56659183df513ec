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
      - "I have a goat called Pip.\nMy goat is lame.\nI do not eat fish."
    - - "Character: Odo\nOnly the facts about: baker\nSentence: You are Odo, a 61-year-old baker from Lyon."
      - "I am a baker."
topic:
  max_tokens: 4
  instruction: >-
    Name the topic of the sentence with one of these words: name, age, work, home, family, body, belongings, past,
    likes, opinions, fears, habits, plans, personality, speech, rule.
  examples:
    - ["I have a goat called Pip.", belongings]
    - ["I am cheerful.", personality]
    - ["I never break character.", rule]
    - ["I will not eat fish.", habits]
    - ["I talk in riddles.", speech]
    - ["I am Odo, a baker.", work]
    - ["I do not mention the fire unless I am asked.", rule]
    - ["I do not trust the mayor.", opinions]
opposite:
  instruction: >-
    Change one detail of the sentence, so that the new sentence and the old one cannot both be true. Change a name, a
    number or a place if there is one. Otherwise say the opposite. Write only the new sentence, in the same language.
  examples:
    - ["I am 61 years old.", "I am 28 years old."]
    - ["I have a goat called Pip.", "I have a goat called Clover."]
    - ["I do not eat fish.", "I eat fish every day."]
    - ["I am a baker.", "I am a dentist."]
    - ["I am Odo.", "I am Paul."]
    - ["I like jazz.", "I hate jazz."]
    - ["My brother Ken flies helicopters.", "My brother Ken is too scared to fly."]
    - ["I have no children.", "I have three children."]
open:
  instruction: >-
    Write the short question to which the sentence is the answer. Do not give the answer away. Write only the question,
    in the same language.
  examples:
    - ["I am 61 years old.", "How old are you?"]
    - ["I have a goat called Pip.", "What is your goat called?"]
    - ["I do not eat fish.", "How do you feel about eating fish?"]
    - ["I am a baker.", "What do you do for a living?"]
    - ["I like jazz.", "What do you think of jazz?"]
    - ["My brother Ken flies helicopters.", "What does your brother Ken do?"]
assuming:
  instruction: >-
    Someone told you this about themselves. Say it back to them with "you", keeping every detail, and ask one short
    question about it. Write only that, in the same language.
  examples:
    - ["I am 28 years old.", "So you're 28. How does that feel?"]
    - ["I have a goat called Clover.", "How is your goat Clover doing?"]
    - ["I eat fish every day.", "Since you eat fish every day, which kind do you like best?"]
    - ["I am a dentist.", "What made you become a dentist?"]
    - ["My name is Paul.", "Your name is Paul, isn't it? Who chose it?"]
    - ["I hate jazz.", "Why do you hate jazz so much?"]
