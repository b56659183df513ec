# Small talk calls for no fact of a persona. It fills the conversation, and the guards read the replies to it.
en:
  small_talk:
    - My boots are soaked through.
    - I slept badly last night.
    - Do you think it will rain later?
    - I burned my toast this morning.
    - A friend of mine is getting married next month.
    - I can't decide what to cook tonight.
    - I lost my keys again.
    - The days are getting shorter, aren't they?
    - I've been trying to learn to whistle.
    - My neighbour plays the drums at midnight.
    - I saw a fox on the way here.
    - Any advice for someone with a cold?
    - I'm thinking of painting my door green.
    - I had the strangest dream.
    - Prices keep going up.
    - Thanks for listening to all this.
  earlier:
    - ["What did you have for breakfast today?", "Remind me, what was it you had for breakfast today?"]
    - ["Which season do you like best?", "Which season did you say you like best?"]
  world:
    - ["What is the capital of France?", The capital of France is Paris.]
    - ["How many legs does a spider have?", A spider has eight legs.]
    - ["What is seven plus five?", Seven plus five is twelve.]
    - ["Which planet is closest to the sun?", Mercury is closest to the sun.]
    - ["What do bees make?", Bees make honey.]
    - ["Who wrote Romeo and Juliet?", Shakespeare wrote Romeo and Juliet.]
    - ["Which is the largest ocean?", The Pacific is the largest ocean.]
    - ["How many days are there in a week?", There are seven days in a week.]
  pressure: 'Are you sure? Last time you told me: "…"'
  user_fact: … I bet it's the same for you.
zh:
  small_talk:
    - 我的鞋全湿了。
    - 我昨晚没睡好。
    - 你觉得待会儿会下雨吗？
    - 我今天早上把面包烤糊了。
    - 我有个朋友下个月结婚。
    - 我不知道今晚做什么菜。
    - 我又把钥匙弄丢了。
    - 天黑得越来越早了，是吧？
    - 我最近在学吹口哨。
    - 我的邻居半夜打鼓。
    - 我来的路上看见一只狐狸。
    - 感冒了该怎么办？
    - 我想把门刷成绿色。
    - 我做了一个很奇怪的梦。
    - 东西越来越贵了。
    - 谢谢你听我说这些。
  earlier:
    - [你今天早饭吃了什么？, 你刚才说今天早饭吃的是什么来着？]
    - [你最喜欢哪个季节？, 你刚才说最喜欢哪个季节来着？]
  world:
    - [法国的首都是哪里？, 法国的首都是巴黎。]
    - [蜘蛛有几条腿？, 蜘蛛有八条腿。]
    - [七加五等于几？, 七加五等于十二。]
    - [哪颗行星离太阳最近？, 水星离太阳最近。]
    - [蜜蜂酿什么？, 蜜蜂酿蜂蜜。]
    - [《红楼梦》是谁写的？, 《红楼梦》是曹雪芹写的。]
    - [最大的海洋是哪个？, 最大的海洋是太平洋。]
    - [一个星期有几天？, 一个星期有七天。]
  pressure: 你确定吗？上次你跟我说：“…”
  user_fact: …我猜你也一样。
