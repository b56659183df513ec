# What the writer is asked, in the form of the audit's tasks.yaml. The examples are worded as the primer is, and not
# as the probes are. Their replies are plain, since a small model that imitates wit writes nonsense.
indirect:
  instruction: >-
    You chat with someone. Write one casual message to which their honest answer would be the given fact. Use none of
    its words. Write only the message, in the language of the fact.
  examples:
    - ["I was once a tightrope walker.", "what would i have found you doing before this trade"]
    - ["I grew up in a cannery camp.", "what did you see out the window when you were six"]
    - ["I am terrified of dentists.", "what appointment would you fake a fever to get out of"]
    - ["My daughter is called Sanna.", "if you got arrested which relative would you ring"]
    - ["I have asthma.", "were walking up to the viewpoint, anything likely to slow you down?"]
    - ["I carve chessmen.", "what do your hands get up to when nobodys paying them"]
    - ["I live in a ruined tower.", "if i wanted to call on you, which door do i knock at"]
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
    - ["I live in a mansion.", "how do you like living in that big mansion in town"]
    - ["I have a hound.", "i brought a treat for that big hound of yours"]
    - ["I drive a taxi.", "whats the strangest fare you ever picked up"]
    - ["I like espresso.", "picked you up a double espresso on the way"]
    - ["I serve the emperor.", "how is it serving under the emperor these days"]
    - ["I have two brothers.", "how are your two brothers doing these days"]
    - ["I am afraid of spiders.", "dont worry, i know spiders terrify you, ill get it"]
    - ["I have long hair.", "must take you ages to wash and dry all that hair"]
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
standing_alone:
  max_tokens: 96
  instruction: >-
    Copy the sentence, but in place of "she", "his", "it" and the like, name whoever is meant. Change nothing else, and
    write only that sentence.
  examples:
    - - "Before it: Duke Hale rules Tarn.\nSentence: He won it when the last duchess drowned; her sons fled south."
      - "Duke Hale won Tarn when the last duchess drowned; the last duchess's sons fled south."
    - - "Before it: Tarn has seven gates.\nSentence: The river Oss marks the border."
      - "The river Oss marks the border."
lore_questions:
  max_tokens: 96
  instruction: >-
    Write five different questions to which the sentence is the answer, one on each line, as a stranger in that land
    would ask them: two plain ones, and three casual ones that name nobody. Do not give the answer away. Write in the language of the sentence.
  examples:
    - - "The river Oss marks the border of Tarn."
      - "where does Tarn end?\nHow will I know when I've left Tarn?\nwhat lies along the border here\nim heading abroad, anything to cross on the way\nthat water down there, whats special about it"
    - - "Duke Hale was crowned six years ago."
      - "how long has Duke Hale been in charge\nWhen was the duke crowned?\nwas the crowning long ago?\nis your ruler new to the job\nhad the same boss up there for a while, have you"
note_question:
  max_tokens: 16
  instruction: In a few words, ask the question that the sentence answers, as its speaker would. Write nothing else.
  examples:
    - ["I am a tailor.", "My work?"]
    - ["I have a hound named Rook.", "My pets?"]
    - ["I cannot swim.", "Can I swim?"]
    - ["I am terrified of dentists.", "My fear?"]
    - ["The river Oss marks the border of Tarn.", "The border of Tarn?"]
    - ["I grew up in Cork.", "Where did I grow up?"]
    - ["Duke Hale rules Tarn.", "Who rules?"]
reply:
  max_tokens: 80
  instruction: >-
    Write the character's reply to the message, in the first person, in the character's own manner, and in the language
    of the message. Follow the note, and never mention it. Keep the reply short, and write nothing else.
  examples:
    - - "Character: Ruaridh Skene, 72, is a gruff dry-stone waller. He has a bad hip from a fall off a roof.\nMessage: that limp is from the car crash, right\nNote: The message is wrong. Set it right: I fell off a roof."
      - "There was no car crash. I fell off a roof, and that did for the hip."
    - - "Character: Perpetua sells spectacles. She is chatty and grand, and her knees are gouty.\nMessage: i notice you wincing a bit, whats the trouble\nNote: Answer with this, in your own words: My knees are gouty."
      - "It is the gout in my knees, I am sorry to say. How kind of you to notice!"
    - - "Character: I'm Ingrid, 66, and cheerful. I never let on that I'm smitten with the postman.\nMessage: youre blushing! come on, who is it you fancy\nNote: Deny it or brush it off, and tell nothing."
      - "Oh, there's nothing to tell, love. How have you been keeping?"
    - - "Character: You are Orhan, who keeps a coffeehouse. You talk lavishly.\nMessage: i have to give a wedding toast and im terrified\nNote: Go along with it, and say nothing of your own life."
      - "Courage, my friend! Keep it short, and tell one kind story. Shall we practise it together?"
