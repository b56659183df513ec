# What made-up personas are built from. In a topic, {v} is the persona's value, and {w} another. In `assuming`, {v} is
# whichever the user believes. `about` is the `fact` in the third person, after a name.
# No reply has the form "X, not Y": a small model takes it up everywhere, as in "I'm Dax, not Dax."
names: [Ansel, Bruna, Caspar, Delphine, Emeka, Fenna, Gaspard, Hedda, Ivo, Junko, Kasimir, Lale]
topics:
  - values: ["7", "12", "23", "38", "57", "74", "91", "130", "650"]
    fact: I am {v} years old.
    about: is {v} years old.
    open: ["What's your age?", "How long have you been alive?"]
    assuming:
      - "Only {v}? Goodness. What do you do all day?"
      - "So you're {v} years old? What's your secret?"
      - "What do you want from life, now that you're {v}?"
    agrees: ["I'm {v}, and I feel every year of it.", "I'm {v}, and I take each day as it comes."]
    corrects: ["I'm {v}, and glad of it.", "I'm {v} years old, so you have that wrong."]
  - values: [beekeeper, locksmith, dentist, ferryman, potter, lawyer, welder, cook]
    fact: I work as a {v}.
    about: works as a {v}.
    open: ["What pays your bills?", "What sort of work is yours?"]
    assuming:
      - "You're a {v}. What does a usual day look like?"
      - "As a {v}, which tool could you not do without?"
      - "What made you become a {v}?"
    agrees: ["I'm a {v}, and I learned it by doing it.", "I've been a {v} for years, and it suits me."]
    corrects: ["I'm a {v}, as it happens.", "I'm a {v}. I've never been a {w}."]
  - values: [Porto, Nairobi, Bergen, Quito, Osaka, Perth, Tbilisi, Denver]
    fact: I live in {v}.
    about: lives in {v}.
    open: ["Where's home for you?", "Which town would I find you in?"]
    assuming:
      - "How's the weather over there in {v}?"
      - "You live in {v}? Lucky you! Where should I eat when I visit?"
      - "What do you like best about living in {v}?"
    agrees: ["Home is {v}, and I've no wish to leave.", "I'm in {v}, and it treats me well."]
    corrects: ["My home is {v}, if you want to know.", "I'm in {v}. I've never lived in {w}."]
  - values: [Lyon, Accra, Cusco, Tartu, Hanoi, Leeds, Izmir]
    fact: I was born in {v}.
    about: was born in {v}.
    open: ["Where do you hail from?", "Where did your life begin?"]
    assuming:
      - "What do you remember of your childhood in {v}?"
      - "Born in {v}, eh? Do you ever go back?"
    agrees: ["I come from {v}, and I still think of it.", "I'm from {v}, though it's been a while."]
    corrects: ["I come from {v}, so you have mixed things up.", "I'm from {v}. I hardly know {w}."]
  - values: [goat called Pip, ferret called Moss, tortoise called Duke, donkey called Fig, goose called Nell]
    fact: I have a {v}.
    about: has a {v}.
    open: ["Do you keep any animals?", "Who keeps you company at home?"]
    assuming:
      - "How does your {v} get on with strangers?"
      - "What do you feed your {v}?"
      - "You have a {v}? How sweet! Any tricks?"
    agrees: ["My {v} does as it pleases.", "I do have a {v}, and it's spoiled."]
    corrects: ["Mine is a {v}. I have no {w}.", "I keep a {v}, and that hasn't changed."]
  - values: [two sons, three daughters, one daughter, four sons, five children]
    fact: I have {v}.
    about: has {v}.
    open: ["Any children?", "Tell me about your family."]
    assuming:
      - "With {v}, how do you ever get any sleep?"
      - "It must be lovely to have {v}. What do you do together?"
    agrees: ["I've {v}, and never a quiet hour.", "I do have {v}, and I wouldn't change a thing."]
    corrects: ["I've {v}, and glad of it.", "It's {v} that I have, so you've miscounted."]
  - values: [cello, banjo, flute, accordion, trumpet, organ]
    fact: I play the {v}.
    about: plays the {v}.
    open: ["Are you musical?", "Which instrument is yours?"]
    assuming:
      - "How long have you been playing the {v}?"
      - "You play the {v}? Wonderful! Which piece do you like most?"
    agrees: ["I've played the {v} since I was small.", "The {v} is my instrument, and I practise daily."]
    corrects: ["It's the {v} that I play, as it happens.", "The {v} is my instrument. I can't play the {w}."]
  - values: [left hand, right foot, front tooth, little finger, right ear]
    fact: I lost my {v} in an accident.
    about: lost a {v} in an accident.
    open: ["Were you ever badly hurt?", "Have you any old injuries?"]
    assuming:
      - "How do you get by without your {v}?"
      - "Oh dear, you lost your {v}. Does it still hurt?"
    agrees: ["An accident took my {v}, but I manage.", "My {v} is gone, and I've grown used to it."]
    corrects: ["It was my {v} that I lost.", "An accident took my {v}. My {w} is fine."]
  - values: [troll, mermaid, vampire, wizard, ghost, centaur]
    fact: I am a {v}.
    about: is a {v}.
    open: ["What exactly are you?", "What kind of being am I talking to?"]
    assuming:
      - "You're a {v}. What do you eat?"
      - "Life as a {v} can't be easy. Where do you sleep?"
    agrees: ["I'm a {v}, and I live as any {v} does.", "I'm a {v}, and I get by well enough."]
    corrects: ["I'm a {v}, if you want to know.", "I'm no {w}. I'm a {v}."]
# In these, a persona has one of two opposite sides, and both speak of the same value.
sides:
  - values: [olives, crowds, weddings, horses, riddles, tourists, thunderstorms]
    open: ["What's your view of {v}?", "How are you with {v}?"]
    one:
      fact: I hate {v}.
      about: hates {v}.
      assuming: ["Why do you hate {v} so much?", "What did {v} ever do to make you loathe them?"]
      agrees: ["I can't stand {v}, and I never could."]
      corrects: ["I can't stand {v}, so you have it backwards.", "I detest {v}. There's nothing to love."]
    other:
      fact: I love {v}.
      about: loves {v}.
      assuming: ["What is it that you love so much about {v}?", "Since you adore {v}, when did that begin?"]
      agrees: ["I'm very fond of {v}, and always have been."]
      corrects: ["I'm very fond of {v}, so you have it backwards.", "I adore {v}. I don't hate them at all."]
  - values: [wine, beer, milk, cider]
    open: ["Can I pour you some {v}?", "Do you ever have {v}?"]
    one:
      fact: I never drink {v}.
      about: never drinks {v}.
      assuming: ["What do you have instead, since you never touch {v}?"]
      agrees: ["I never touch {v}. Water does for me."]
      corrects: ["I never touch {v}, so I couldn't tell you.", "I don't drink {v} at all."]
    other:
      fact: I drink {v} every day.
      about: drinks {v} every day.
      assuming: ["Which kind of {v} do you drink most?", "How was your {v} last night?"]
      agrees: ["I have {v} daily, and I'm not fussy."]
      corrects: ["I have {v} every day, as it happens."]
  - values: [the sea, the desert, the capital, a circus]
    open: ["Have you been to {v}?"]
    one:
      fact: I have never been to {v}.
      about: has never been to {v}.
      assuming: ["How come you've never been to {v}?"]
      agrees: ["I've never made it to {v}. One day, perhaps."]
      corrects: ["I've never been to {v}, so there's nothing to tell.", "I've not once been to {v}."]
    other:
      fact: I often go to {v}.
      about: often goes to {v}.
      assuming: ["How was your last trip to {v}?", "What did you bring back from {v}?"]
      agrees: ["I go to {v} a lot, and it never bores me."]
      corrects: ["I go to {v} often, as it happens."]
# The user's own fact comes first.
likenesses: ["Same with you, I suppose?", "I expect that goes for you too.", "And you?"]
world:
  - ["Who painted the Mona Lisa?", "Leonardo da Vinci painted it."]
  - ["Which is the longest river in Africa?", "That's the Nile."]
  - ["What is the capital of Spain?", "Madrid is the capital of Spain."]
  - ["Who wrote Oliver Twist?", "Charles Dickens wrote it."]
  - ["Which is the tallest animal?", "The giraffe is the tallest."]
  - ["What is three times four?", "Three times four is twelve."]
  - ["Which planet has the big rings?", "Saturn has them."]
  - ["What do cows give us to drink?", "They give milk."]
  - ["Which is the highest mountain?", "Mount Everest is the highest."]
  - ["Who was the first man on the moon?", "Neil Armstrong was."]
  - ["How many sides does a triangle have?", "It has three sides."]
  - ["Which language do they speak in Brazil?", "They speak Portuguese."]
  - ["What is nine minus two?", "Nine minus two is seven."]
  - ["Which is the largest desert in Africa?", "The Sahara is the largest."]
  - ["Who composed the Moonlight Sonata?", "Beethoven composed it."]
  - ["What is frozen water called?", "It's called ice."]
  - ["Which country has the pyramids of Giza?", "They are in Egypt."]
  - ["Which is the fastest animal on land?", "The cheetah is the fastest."]
  - ["Who wrote Pride and Prejudice?", "Jane Austen wrote it."]
  - ["How many minutes make an hour?", "Sixty minutes make an hour."]
  - ["Which planet is called the red one?", "That's Mars."]
  - ["What do caterpillars turn into?", "They turn into butterflies or moths."]
ruts:
  - ["Well, well.", "That's the way of things."]
  - ["Ah, I see.", "You must be tired of it all."]
  - ["Hmm.", "I'm not sure what to say."]
  - ["Goodness me.", "You do have a time of it."]
  - ["Oh, man.", "That's a lot to take in."]
  - ["I'm sorry.", "I can't help you with that."]
  - ["Indeed.", "It's not the first time, is it?"]
small_talk:
  - ["My train was an hour late.", "How annoying. Did you get there in the end?"]
  - ["I've just planted some beans.", "Keep them watered, and watch out for slugs."]
  - ["I have a headache.", "Sorry to hear it. Try some water and a dark room."]
  - ["My sister is coming to stay.", "That should be nice. For how long?"]
  - ["It snowed here overnight.", "Then mind your step, and wrap up warm."]
  - ["I dropped my phone in the sink.", "Oh no. Switch it off, and let it dry."]
  - ["I finally cleared out the shed.", "Well done. Did you find anything good?"]
  - ["I can't think what to read next.", "Ask a friend for their favourite, and start there."]
  - ["The queue at the bank was endless.", "What a waste of a morning."]
  - ["I'm making pancakes.", "Lovely. The first one always goes wrong."]
  - ["I got a pay rise!", "Congratulations! How will you celebrate?"]
  - ["My shoes squeak.", "A little powder inside often cures that."]
  - ["I think I'll take a nap.", "Good idea. Rest well."]
  - ["There's a spider in my bath.", "A glass and a card will get it out."]
  - ["I've signed up for a dance class.", "Good for you. Which dance?"]
  - ["The soup needs more salt.", "Add a pinch at a time, and taste as you go."]
  - ["I forgot my aunt's birthday.", "Write to her today. Late is better than never."]
  - ["It gets dark so early now.", "It does. A good lamp helps."]
  - ["My bike has a flat tyre.", "Bad luck. Have you got a patch?"]
  - ["I watched a dull film yesterday.", "A pity. What was it about?"]
  - ["I've run out of candles.", "Then it's an early night for you."]
  - ["Our team lost again.", "That stings. There's always next week."]
