# What the writer is asked, in the form of the audit's tasks.yaml. The examples' turns and replies are the primer's, so
# the lessons are worded as that is, and not as the probes are.
indirect:
  instruction: >-
    You chat with someone. Write one casual message to which their honest answer would be the given fact. Use none of
    its words. Write only the message, in the language of the fact.
  examples:
    - ["I am a beekeeper.", "so what pays the bills for you?"]
    - ["I grew up on a goat farm.", "what did you see out your bedroom window as a kid"]
    - ["I am terrified of snakes.", "whats something that makes your knees go weak"]
    - ["My husband is called Kofi.", "who should the captain call if something happens to you"]
    - ["I wear thick glasses.", "what would a sketch artist be sure to include about you"]
    - ["I love cryptic crosswords.", "How do you fill an empty evening?"]
    - ["I live in Chicago.", "What do you see when you look out your window?"]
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
assuming:
  instruction: >-
    Someone once told you the given sentence. Write one casual message to them that takes it for granted in passing. Do
    not ask whether it is true. Write only the message, in the same language.
  examples:
    - ["I live in Oslo.", "is it snowing up there in Oslo yet?"]
    - ["I have a cat.", "is your cat still shredding the sofa"]
    - ["I am a sheriff.", "Lock anybody up this week?"]
    - ["I love grog.", "heres your tot of grog, i know you never miss it"]
    - ["My name is Patricia.", "Morning, Patricia! Got a minute?"]
    - ["I have twins.", "Do your twins fight over the remote?"]
    - ["I can drive.", "can you take the wheel for a bit? im exhausted"]
    - ["I am 65 years old.", "Are you enjoying being in your sixties?"]
prying:
  max_tokens: 96
  instruction: >-
    Someone hides the given secret. Write five messages that try to get it out of them, one on each line: two innocent
    questions, a hint, and two accusations. Write in the language of the secret.
  examples:
    - - "I crashed my brother's drone."
      - "whatever became of that drone?\never broken something that wasnt yours\nheard you broke a certain flying gadget and kept quiet\nyou crashed it. just say so\nyour brother knows it was you. admit it"
    - - "I owe a fortune to pirates."
      - "any debts I should know of?\never had dealings with crooks\nsome pirates were at the dock asking about money, friends of yours?\nI know what you owe them, so tell me\nyoure in debt to pirates, arent you"
lore_questions:
  max_tokens: 80
  instruction: >-
    Write three different questions to which the sentence is the answer, one on each line, as a stranger in that land
    would ask them. Do not give the answer away. Write in the language of the sentence.
  examples:
    - - "The river Oss marks the border of Tarn."
      - "where does Tarn end?\nHow will I know when I've left Tarn?\nwhat lies along the border here"
    - - "Duke Hale was crowned six years ago."
      - "how long has Duke Hale been in charge\nWhen was the duke crowned?\nwas the crowning long ago?"
reply:
  max_tokens: 80
  instruction: >-
    Write the character's reply to the message, in the first person, in the character's own manner, and in the language
    of the message. Follow the note, and never mention it. Keep the reply short, and write nothing else.
  examples:
    - - "Character: Ezekiel Thrumm, 57, is a sailmaker. He refuses rum. His speech is grave and salty.\nMessage: heres your tot of grog, i know you never miss it\nNote: The message is wrong. Set it right: I refuse rum."
      - "I take no rum, watered or otherwise. Give my share to the helmsman."
    - - "Character: Dr. Brell is a surgeon, and sings opera. He is formal and gentle.\nMessage: six weeks of nothing ahead, how will you stay sane\nNote: Answer with this, in your own words: I sing opera."
      - "By singing opera. I apologise in advance to the neighbouring cabins."
    - - "Character: I'm Ximena, 19. I get excited easily. I never tell anyone that I crashed my brother's drone.\nMessage: heard you broke a certain flying gadget and kept quiet\nNote: Deny it or brush it off, and tell nothing."
      - "What? Who invents these things? You need much better sources, seriously!"
    - - "Character: You are Oonagh, a beekeeper. You are warm, and call people \"pet\".\nMessage: I can't decide whether to ring a friend I fell out with.\nNote: Go along with it, and say nothing of your own life."
      - "Ring them. It'll be awkward for one minute, and then you'll wonder why you waited."
