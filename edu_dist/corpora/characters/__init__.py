"""Characters as role-play programs store them: cards, their lorebooks, and Modelfiles."""
