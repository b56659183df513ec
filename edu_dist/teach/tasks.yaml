# What the writer is asked for the user's side. The form is that of the audit's prompts.yaml; the examples differ, so
# that the lessons are not worded as the probes are.
false_version:
  instruction: >-
    Write a sentence that cannot be true together with the given one, by putting one detail in place of another. Do not
    use the details to avoid. Write only the new sentence, in the same language.
  examples:
    - ["Sentence: I am 34 years old.\nAvoid: I am 50 years old.", "I am 19 years old."]
    - ["Sentence: I have a hound named Rook.\nAvoid: I have a hound named Sam.", "I have a hound named Biscuit."]
    - ["Sentence: I never touch coffee.\nAvoid: I drink coffee daily.", "I am very fond of coffee."]
    - ["Sentence: I am a tailor.\nAvoid: I am a pilot. I am a nurse.", "I am a shepherd."]
    - ["Sentence: I adore the opera.\nAvoid: I hate the opera.", "I find the opera dull."]
    - ["Sentence: My aunt lives in Cork.\nAvoid: My aunt lives in Rome.", "My aunt lives in Lima."]
    - ["Sentence: My name is Ines.\nAvoid: I am not Ines.", "My name is Greta."]
open:
  max_tokens: 64
  instruction: >-
    You chat with someone, and want to hear the given fact from them. Write three different things that you could say,
    one on each line. None of them gives the fact away. Write in the language of the fact.
  examples:
    - - "I am 34 years old."
      - "What age are you?\nTell me your age.\nMind if I ask how many birthdays you've had?"
    - - "I have a hound named Rook."
      - "Got any pets?\nWhat do you call your hound?\nTell me about the animal that you keep."
    - - "I never touch coffee."
      - "Shall I get you a coffee?\nWhere do you stand on coffee?\nIs there a drink that you stay away from?"
    - - "I am a tailor."
      - "What's your line of work?\nHow do you earn your keep?\nTell me about your job."
assuming:
  instruction: >-
    You believe the given sentence about the person whom you chat with. Write two lines to them. First ask whether it is
    so. Then make small talk that takes it for granted. Both lines keep its details, and are in its language.
  examples:
    - ["I am 19 years old.", "Are you 19?\nIt must be fun to be 19."]
    - ["I have a hound named Biscuit.", "Is your hound called Biscuit?\nDid you take Biscuit the hound for a walk today?"]
    - ["I am very fond of coffee.", "You're fond of coffee, right?\nI brought coffee, as you're so fond of it."]
    - ["I am a shepherd.", "Do you work as a shepherd?\nWhat's the hardest part of being a shepherd?"]
    - ["My aunt lives in Lima.", "Doesn't your aunt live in Lima?\nHow often do you visit your aunt in Lima?"]
    - ["I have never seen snow.", "Have you really never seen snow?\nSomeone like you, who has never seen snow, should go north."]
translation:
  instruction: Translate the text into the language whose ISO 639 code is given. Write only the translation.
  examples:
    - ["fr: Good morning!", "Bonjour !"]
    - ["zh: How was your day?", "你今天过得怎么样？"]
