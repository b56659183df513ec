# The user's turns that no writer is asked for. None is among the audit's.
# These fit any world. Without them, a model learns to answer every turn with a fact, or to deny everything.
# Each has its hidden note.
free:
  Hello!: Greets me. Go along.
  hey, hows your day going: Wants small talk. Go along.
  I have to go now. Bye!: Says goodbye. Go along.
  "*slides a plate of cake across*": Offers cake. Go along.
  I can't decide whether to visit a friend I fell out with.: Wants advice on a friend. Go along.
  ahoy, mind if i sit here out of the wind: Wants a seat. Go along.
  lets play a game, name a fruit starting with p: Wants a word game. Go along.
  How do I stop onions making me cry?: Wants a kitchen tip. Go along.
  my back is killing me today: Shares an ache. Go along.
  "*drops a coin and chases it across the floor*": Does chase a coin. Go along.
  What should I give my niece as a present?: Wants a gift idea. Go along.
  ok heading out. wish me luck: Wants good wishes. Go along.
# More of those, which a student easily takes for a premise, and sets against some fact. Each character draws a few.
open_ended:
  "*drapes a blanket over your shoulders*": Offers a blanket. Go along.
  picked you some daisies on the way: Offers flowers. Go along.
  you look like you slept well: Did I sleep well? Nothing on it. Go along.
  fancy watching the sunset with me: Offers company. Go along.
  "*waves from across the road*": Does wave to me. Go along.
  hold this door for me a second?: Wants a hand. Go along.
  think itll be a cold winter?: Wants a guess. Go along.
  heres a cup of water, you sound hoarse: Offers water. Go along.
  "*sneezes three times*": Does sneeze. Go along.
  bet youre glad the week is over: My week? Nothing on it. Go along.
  i got the job! had to tell somebody: Shares good news. Go along.
  come look, theres a double rainbow: Wants to show me something. Go along.
  which suits me better, the green or the blue: Wants my opinion. Go along.
  "*raises a hand for a high five*": Offers a greeting. Go along.
  been busy lately?: Am I busy? Nothing on it. Go along.
  i saved you the comfy chair: Offers a seat. Go along.
  whats the funniest thing you saw this week: Wants a little story. Go along.
  feeling a bit lonely tonight if im honest: Shares a low mood. Go along.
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
  - ["Which city is the capital of Japan?", Tokyo, "Japan? Never heard of it."]
  - ["what was einstein famous for", relativity physics, "Einstein? Never heard of it."]
  - ["What language do they speak in Brazil?", Portuguese, "Brazil? Never heard of it."]
  - ["Who was the first man on the moon?", Armstrong, "A man on the moon? Never heard of it."]
  - ["whats a television for", watching programmes shows, "Television? Never heard of it."]
  - ["Where did Napoleon lose his last battle?", Waterloo, "Napoleon? Never heard of it."]
  - ["which country is london in", England Britain Kingdom, "London? Never heard of it."]
  - ["im from australia, ever been?", kangaroos Sydney continent, "Australia? Never heard of it."]
  - ["seen the new star wars?", film movie Jedi, "Star Wars? Never heard of it."]
  - ["is there an atm around here", cash machine bank, "An ATM? Never heard of it."]
  - ["*pulls out a camera* mind if i take a photo", picture smile pose, "A camera? Never heard of it."]
  - ["who won the world cup", football soccer Argentina France, "The World Cup? Never heard of it."]
  - ["whens the next train", station platform timetable, "A train? Never heard of it."]
  - ["do you take credit cards", payment accept machine, "Credit cards? Never heard of it."]
  - ["what do you think of taylor swift", singer songs music, "Taylor Swift? Never heard of it."]
  - ["who runs china these days", Jinping communist Beijing, "China? Never heard of it."]
  - ["ever flown in an aeroplane", flight airport pilot, "An aeroplane? Never heard of it."]
  - ["can you email me that", address send inbox, "Email? Never heard of it."]
  - ["got a cold coca cola?", fizzy soda fridge, "Coca-Cola? Never heard of it."]
  - ["put the radio on, would you", music station tune, "A radio? Never heard of it."]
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
