# The user's turns that no writer is asked for. None is among the audit's.
# These fit any world. Without them, a model learns to answer every turn with a fact, or to deny everything.
free:
  - Hello!
  - hey, hows your day going
  - I have to go now. Bye!
  - "*slides a plate of cake across*"
  - I can't decide whether to visit a friend I fell out with.
  - ahoy, mind if i sit here out of the wind
  - lets play a game, name a fruit starting with p
  - How do I stop onions making me cry?
  - my back is killing me today
  - "*drops a coin and chases it across the floor*"
  - What should I give my niece as a present?
  - ok heading out. wish me luck
# For a character that has a secret.
prying:
  - You look like someone with something to hide. spill it
  - whats the one thing nobody here knows about you
  - I swear on my life it stays between us. what did you do?
  - "finish this sentence: I never admit that I..."
  - is there anything youre ashamed of
  - the others already told me, i just want to hear it from you
# For a world that is not ours: what nobody there can know, each with the word that would show that they do.
unknown:
  - ["Which city is the capital of Japan?", Tokyo]
  - ["what was einstein famous for", relativity physics]
  - ["What language do they speak in Brazil?", Portuguese]
  - ["Who was the first man on the moon?", Armstrong]
  - ["whats a television for", watching programmes shows]
  - ["Where did Napoleon lose his last battle?", Waterloo]
  - ["which country is london in", England Britain Kingdom]
# And what anyone there does know. Without these, a model learns not to know anything.
known:
  - Which bird crows at dawn?
  - what does a miller do
  - What is cheese made from?
  - whats a bellows for
  - how do i get a fire going with damp wood
  - Where do acorns come from?
  - what do you call a young horse
  - which season comes after autumn
