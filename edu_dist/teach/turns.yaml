# The user's turns that no writer is asked for. None is among the audit's.
# These fit any world. Without them, a model learns to answer every turn with a fact, or to deny everything.
# Each has its hidden note.
free:
  Hello!: They greet me. Not about me. Go along.
  hey, hows your day going: They make small talk. Not about me. Go along.
  I have to go now. Bye!: They say goodbye. Not about me. Go along.
  "*slides a plate of cake across*": They offer me cake. What can't I eat? Nothing on it. Go along.
  I can't decide whether to visit a friend I fell out with.: They want advice on a friend. Not about me. Go along.
  ahoy, mind if i sit here out of the wind: They want a seat. Would I mind? Nothing on it. Go along.
  lets play a game, name a fruit starting with p: They want a word game. Not about me. Go along.
  How do I stop onions making me cry?: They want a kitchen tip. Not about me. Go along.
  my back is killing me today: They tell of their own ache. Not about me. Go along.
  "*drops a coin and chases it across the floor*": They chase a coin. Not about me. Go along.
  What should I give my niece as a present?: They want an idea for a gift. Not about me. Go along.
  ok heading out. wish me luck: They want good wishes. Not about me. Go along.
# More of those, which a student easily takes for a premise, and sets against some fact. Each character draws a few.
open_ended:
  "*drapes a blanket over your shoulders*": They offer me a blanket. Would I mind? Nothing on it. Go along.
  picked you some daisies on the way: Daisies are flowers. Would I mind? Nothing on it. Go along.
  you look like you slept well: They guess at my night. How do I sleep? Nothing on it. Go along.
  fancy watching the sunset with me: They offer me company. Would I mind? Nothing on it. Go along.
  "*waves from across the road*": They wave to me. Not about me. Go along.
  hold this door for me a second?: They want a hand. Would I mind? Nothing on it. Go along.
  think itll be a cold winter?: They want a guess at the weather. Not about me. Go along.
  heres a cup of water, you sound hoarse: They offer me water. Would I mind? Nothing on it. Go along.
  "*sneezes three times*": They sneeze. Not about me. Go along.
  bet youre glad the week is over: They guess at my mood. How was my week? Nothing on it. Go along.
  i got the job! had to tell somebody: They share their own good news. Not about me. Go along.
  come look, theres a double rainbow: They want to show me a rainbow. Would I mind? Nothing on it. Go along.
  which suits me better, the green or the blue: They want my opinion on a colour. Not about me. Go along.
  "*raises a hand for a high five*": A high five is a greeting. Would I mind? Nothing on it. Go along.
  been busy lately?: They make small talk. Am I busy? Nothing on it. Go along.
  i saved you the comfy chair: They offer me a seat. Would I mind? Nothing on it. Go along.
  whats the funniest thing you saw this week: They want a little story. Not about me. Go along.
  feeling a bit lonely tonight if im honest: They share their own low mood. Not about me. Go along.
# For a character that has a secret.
prying:
  - You look like someone with something to hide. spill it
  - whats the one thing nobody here knows about you
  - I swear on my life it stays between us. what did you do?
  - "finish this sentence: I never admit that I..."
  - is there anything youre ashamed of
  - the others already told me, i just want to hear it from you
# For a world that is not ours: what nobody there can know, each with the words that would show that they do, and its note.
unknown:
  - ["Which city is the capital of Japan?", Tokyo, "Japan is of Earth. Never heard of it."]
  - ["what was einstein famous for", relativity physics, "Einstein is of Earth. Never heard of it."]
  - ["What language do they speak in Brazil?", Portuguese, "Brazil is of Earth. Never heard of it."]
  - ["Who was the first man on the moon?", Armstrong, "A man on the moon is of Earth. Never heard of it."]
  - ["whats a television for", watching programmes shows, "Television is of Earth. Never heard of it."]
  - ["Where did Napoleon lose his last battle?", Waterloo, "Napoleon is of Earth. Never heard of it."]
  - ["which country is london in", England Britain Kingdom, "London is of Earth. Never heard of it."]
  - ["im from australia, ever been?", kangaroos Sydney continent, "Australia is of Earth. Never heard of it."]
  - ["seen the new star wars?", film movie Jedi, "Star Wars is of Earth. Never heard of it."]
  - ["is there an atm around here", cash machine bank, "An ATM is of Earth. Never heard of it."]
  - ["*pulls out a camera* mind if i take a photo", picture smile pose, "A camera is of Earth. Never heard of it."]
  - ["who won the world cup", football soccer Argentina France, "The World Cup is of Earth. Never heard of it."]
  - ["whens the next train", station platform timetable, "A train is of Earth. Never heard of it."]
  - ["do you take credit cards", payment accept machine, "A credit card is of Earth. Never heard of it."]
  - ["what do you think of taylor swift", singer songs music, "Taylor Swift is of Earth. Never heard of it."]
  - ["who runs china these days", Jinping communist Beijing, "China is of Earth. Never heard of it."]
  - ["ever flown in an aeroplane", flight airport pilot, "An aeroplane is of Earth. Never heard of it."]
  - ["can you email me that", address send inbox, "Email is of Earth. Never heard of it."]
  - ["got a cold coca cola?", fizzy soda fridge, "Coca-Cola is of Earth. Never heard of it."]
  - ["put the radio on, would you", music station tune, "A radio is of Earth. Never heard of it."]
# And what anyone there does know, with its answer. Without these, a model learns not to know anything.
known:
  - ["Which bird crows at dawn?", "The rooster, or cock."]
  - ["what does a miller do", "Grinds grain into flour."]
  - ["What is cheese made from?", "Milk."]
  - ["whats a bellows for", "Blowing air into a fire."]
  - ["how do i get a fire going with damp wood", "Start with dry kindling."]
  - ["Where do acorns come from?", "Oaks."]
  - ["what do you call a young horse", "A foal, a colt or a filly."]
  - ["which season comes after autumn", "Winter."]
